"""Finds the spec that a command names, and reads it."""

from difflib import get_close_matches
from hashlib import sha256
from pathlib import Path
from typing import Literal

from loki.contract.errors import invalid
from loki.contract.plan import MAX_SPEC_BYTES, Reading
from loki.contract.text import one_line
from loki.operations import scaffold
from loki.spec.reading import read as read_bytes


def read(
    cwd: Path,
    root: Path,
    given: str | Path | None,
    data: bytes | None,
    mode: Literal["import", "plan"] | None,
    tag: str | None,
) -> tuple[Path | None, Reading]:
    """`data` stands in for a file. The path is returned only if the spec can be read from there again."""
    if data is not None:
        return None, read_bytes(data, None, mode, tag)
    try:
        path = _default_spec(cwd, root) if given is None else cwd / given
        with open(path, "rb") as file:
            data = file.read(MAX_SPEC_BYTES + 1)
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else "that is no path"
        raise invalid(f"{one_line(str(given))} cannot be read: {why}.", _what_was_meant(cwd, str(given))) from None
    if scaffold.is_outline(data):
        raise invalid(f"{path.name} is still the outline from `loki init`.", "Replace its <parts> with your own.")
    kept = path.parent.resolve() / path.name if path.is_file() else None
    return kept, read_bytes(data, kept, mode, tag)


def digest(reading: Reading) -> str:
    """It changes when the spec is edited."""
    return sha256(reading.model_dump_json(include={"text", "plan"}).encode()).hexdigest()


def _default_spec(cwd: Path, root: Path) -> Path:
    if found := scaffold.default_spec(cwd) or scaffold.default_spec(root):
        return found
    raise invalid("There is no prd.md here.", "Name a spec with `loki start FILE`, or get an outline from `loki init`.")


def _what_was_meant(cwd: Path, given: str) -> str:
    files = [path.name for path in cwd.iterdir() if path.is_file()]
    if near := get_close_matches(given[:200], files, n=1, cutoff=0.75):
        return f"Did you mean {near[0]}?"
    if " " in given:
        return 'Give the path of a spec file. For a request in words, use `loki prompt "..."`.'
    return "Give the path of a spec file."
