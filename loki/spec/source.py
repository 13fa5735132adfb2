"""A spec's bytes as text, and what can be wrong with a spec."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from loki.contract.errors import invalid
from loki.contract.plan import MAX_SPEC_BYTES, MAX_TASKS
from loki.contract.text import one_line

OTHER_BULLETS = "•◦▪▫■□●○‣⁃·・–—"  # noqa: RUF001
TICKS = "xXхХ×✓✔✅☑☒"  # noqa: RUF001
BOX = r"(?:[\[［][^\S\n]{0,3}(?P<state>[-xXхХ×✓✔✅~/>?!]?)\ufe0f?[^\S\n]{0,3}[\]］](?!\()|(?P<sign>[☐☑☒])\ufe0f?)"  # noqa: RUF001
_MARKER = rf"(?:[-*+{OTHER_BULLETS}]|\d{{1,9}}[.)])"
BOX_LINE = re.compile(rf"^(?P<indent>(?:[^\S\n]|>)*+)(?P<marker>{_MARKER}[^\S\n]*+)?(?={BOX})", re.M)

_WHOLE_FENCE = re.compile(r"(?P<before>\s*+)`{3,}+(?P<language>\w*+)[ \t]*+(?P<inside>\n.*\n)`{3,}+\s*+", re.S)
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an Office file that is of the old format or has a password",
    b"{\\rtf": "a rich text file, as Word and TextEdit save it",
}


class Fault(Exception):
    """A spec cannot be used. `blamed_on` adds the file's name."""

    def __init__(self, cause: str, line: int | None = None, next_step: str = "Correct the file.") -> None:
        super().__init__(cause)
        self.cause = cause
        self.line = line
        self.next_step = next_step


class Doubt(Exception):
    """A file looks like a task list but may be none, so a planner reads it. The message says why."""


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Turns a fault into the error that the user sees, with the file's name and the line."""
    name = one_line(name)
    try:
        yield
    except Fault as fault:
        place = f"{name}, line {fault.line}" if fault.line else name
        raise invalid(f"{place}: {one_line(fault.cause, 600)}.", fault.next_step) from None
    except RecursionError:
        raise invalid(f"{name}: it is nested too deeply.", "Flatten it.") from None


def decode(data: bytes) -> str:
    """The text of a file, with every line ending in a plain newline."""
    for start, kind in _UNSUPPORTED.items():
        if data.startswith(start):
            raise Fault(f"it is {kind}", next_step="Save it as .docx, PDF or Markdown, without a password.")
    binary = Fault("it is a binary file, not text", next_step="Give a text, Word, PDF or HTML file.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        if b"\0" in data:
            raise binary from None
        raise Fault("the text is not UTF-8", data.count(b"\n", 0, error.start) + 1, "Save it as UTF-8.") from None
    if "\0" in text:
        raise binary
    return re.sub(r"\r\n?", "\n", text).lstrip("\ufeff")


def unfenced(text: str) -> str:
    """The text without one code fence around all of it, as a chat gives it. The lines keep their numbers."""
    fence = _WHOLE_FENCE.fullmatch(text)
    if fence and (fence["language"] in ("md", "markdown") or "\n```" not in fence["inside"]):
        return fence["before"] + fence["inside"]
    return text


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def require_few(tasks: int) -> None:
    if tasks > MAX_TASKS:
        raise Fault(f"it has more than the limit of {MAX_TASKS:,} tasks", next_step="Split it.")


def require_short(text_bytes: int) -> None:
    if text_bytes > MAX_SPEC_BYTES:
        raise Fault("its text is larger than the limit of 5 MB", next_step="Split it.")
