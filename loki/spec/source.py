"""A spec's bytes as text, and what can be wrong with a spec."""

import json
import re

from loki.contract.plan import MAX_SPEC_BYTES, MAX_TASKS

BULLETS = "-*+•◦▪▫■□●○‣⁃·・–—"  # noqa: RUF001
MARKER = rf"(?:[{BULLETS}]|\d{{1,9}}[.)])"
BOX = r"(?:[\[［][^\S\n]{0,3}(?P<state>[-xXхХ×✓✔✅~/>?!]?)\ufe0f?[^\S\n]{0,3}[\]］](?!\()|(?P<sign>[☐☑☒])\ufe0f?)"  # noqa: RUF001
BOX_LINE = re.compile(rf"^(?P<indent>(?:[^\S\n]|>)*+)(?P<marker>{MARKER}[^\S\n]*+)?(?={BOX})", re.M)

_DOCUMENTS = {
    b"%PDF-": "a PDF file",
    b"PK\x03\x04": "a Word file or another zip archive",
    b"\xd0\xcf\x11\xe0": "a Word or other Office file",
    b"{\\rtf": "a rich text file, as Word and TextEdit save it",
}


class Fault(Exception):
    """`reading.read` adds the file's name."""

    def __init__(self, cause: str, line: int | None = None, next_step: str = "Correct the file.") -> None:
        super().__init__(cause)
        self.cause, self.line, self.next_step = cause, line, next_step


def decode(data: bytes) -> str:
    """Every line ends in a plain newline."""
    if len(data) > MAX_SPEC_BYTES:
        raise Fault("it is larger than the limit of 5 MB", next_step="Split it.")
    for start, kind in _DOCUMENTS.items():
        if data.startswith(start):
            raise Fault(f"it is {kind}, not plain text", next_step="Export it as Markdown or text.")
    binary = Fault("it is a binary file, not text", next_step="Give a Markdown, text, JSON or YAML file.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        if b"\0" in data:
            raise binary from None
        raise Fault("the text is not UTF-8", data.count(b"\n", 0, error.start) + 1, "Save it as UTF-8.") from None
    if "\0" in text:
        raise binary
    text = re.sub(r"\r\n?", "\n", text).lstrip("\ufeff")
    if not text.strip():
        raise Fault("it is empty", next_step="Write down what to build.")
    return text


def unfenced(text: str) -> str:
    """A whole file in one code fence, as it is copied from a chat. The lines keep their numbers."""
    fence = re.fullmatch(r"(\s*+)`{3,}+(\w*+)[ \t]*+(\n.*\n)`{3,}+\s*+", text, re.S)
    whole = fence and (fence[2] in ("md", "markdown") or "\n```" not in fence[3])
    return fence[1] + fence[3] if fence and whole else text


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def require_few(tasks: int) -> None:
    if tasks > MAX_TASKS:
        raise Fault(f"it has more than the limit of {MAX_TASKS:,} tasks", next_step="Split it.")
