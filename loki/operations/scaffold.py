"""`loki init`: a short loki.toml from what the project shows, and the outline of a PRD. It overwrites nothing."""

import json
from pathlib import Path

from loki.contract.replies import InitResponse

_SETTINGS = """\
# Loki's settings for this repository. Flags and LOKI_* variables go before them.

# Commands that must pass before a task lands. Agents cannot change them.
{checks}

# Installs the dependencies in each worktree.
{setup}

# Ignored files that worktrees need.
# copy = [".env"]

# provider = "claude"  # or codex, gemini; the first ready one, if left out
# jobs = 4             # agents at once
# budget = 20          # US dollars a session
"""
_OUTLINE = """\
# <Name>

<What it is, who uses it and for what, in two or three sentences.>

## Requirements

<One behaviour each, which a test could prove: what goes in, and what must come out.
The result is reviewed against every one.>

1. <When the user runs `notes add "milk"`, it prints the new note's id and exits 0.>
2. <When the text is blank, it stores nothing, names the cause and exits 2.>

## Constraints

<The language, libraries, file formats and interfaces to use or to leave alone.>

## Out of scope

<What an eager agent should not build.>

## Done when

<The commands that must pass, such as the test suite, and one run from start to finish.>
"""


def default_spec(folder: Path) -> Path | None:
    """The folder's `prd.md`, in any letter case."""
    return max((path for path in folder.iterdir() if path.name.lower() == "prd.md"), default=None)


def is_outline(data: bytes) -> bool:
    """Whether a spec still has the outline's made-up requirements, which a planner would be paid to plan."""
    return any(line.encode() in data for line in _OUTLINE.splitlines() if line[:1].isdigit())


def write(root: Path) -> InitResponse:
    from loki.spec import detect  # `start` uses the rest of this module, and need not load it

    setup, checks = detect.commands(root)
    settings = _SETTINGS.format(
        checks=f"checks = {_toml(checks)}" if checks else '# checks = ["make test"]',
        setup=f"setup = {_toml(setup)}" if setup else '# setup = "make install"',
    )
    present = {path.name.lower(): path.name for path in root.iterdir()}
    written = []
    kept = []
    for name, text in (("loki.toml", settings), ("prd.md", _OUTLINE)):
        if name in present:
            kept.append(present[name])
            continue
        with open(root / name, "x", encoding="utf-8") as file:
            file.write(text)
        written.append(name)
    said = []
    if written:
        said.append(f"Wrote {' and '.join(written)} in {root}.")
    if kept:
        said.append(f"Left {' and '.join(kept)} alone.")
    spec = default_spec(root)
    step = "Fill in the <parts> of prd.md, then run" if spec and is_outline(spec.read_bytes()) else "Next, run"
    return InitResponse(written=written, kept=kept, message=" ".join([*said, f"{step} `loki start`."]))


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
