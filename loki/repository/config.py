"""Git's settings as lists of names and values: reading the user's, and writing a file of them."""

import os
from pathlib import Path

from loki.repository.git import Git
from loki.repository.repo import Repo

Setting = tuple[str, str]
"""A name as git prints it, with its first and last part in small letters, and a value."""


def particular_to(repo: Repo) -> list[Setting]:
    """Return the settings that hold in this repository and not outside it, with includes followed."""
    everywhere = _listed(Git(Path("/")))
    particular = [entry for entry in _listed(repo.git) if entry not in everywhere]
    return [setting for _scope, setting in particular]


def _listed(git: Git) -> list[tuple[str, Setting]]:
    items = git.paths("config", "--list", "--show-scope", "-z")
    listed = []
    for scope, entry in zip(items[::2], items[1::2], strict=True):
        name, has_value, value = entry.partition("\n")
        listed.append((scope, (name, value if has_value else "true")))
    return listed


def file_content(settings: list[Setting]) -> bytes:
    """Return a config file that holds these settings. Running `git config` for each would take a process apiece."""
    lines = []
    for name, value in settings:
        section, _, rest = name.partition(".")
        subsection, has_subsection, variable = rest.rpartition(".")
        if has_subsection:
            lines.append(f"[{section} {quoted(subsection)}]\n")
        else:
            lines.append(f"[{section}]\n")
        lines.append(f"\t{variable} = {quoted(value)}\n")
    return os.fsencode("".join(lines))


def quoted(text: str) -> str:
    """Quote text as git reads it in a config file and in a list of alternates."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
