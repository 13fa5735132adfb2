"""One file of a spec: its text, and what agents get of it as files."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from loki.contract.plan import MAX_FILE_BYTES
from loki.contract.text import some
from loki.spec import issues, pictures, source
from loki.spec.documents import JSON_SUFFIXES, YAML_SUFFIXES
from loki.spec.items import Listing, paragraphs
from loki.spec.source import Fault

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx")
PROSE_SUFFIXES = (*MARKDOWN_SUFFIXES, ".txt", ".rst", ".adoc")
DOCUMENT_SUFFIXES = (*PROSE_SUFFIXES, ".pdf", ".docx")
HTML_SUFFIXES = (".html", ".htm", ".xhtml")

_SPEC_SUFFIXES = ("", ".doc", ".rtf", ".odt", *DOCUMENT_SUFFIXES, *HTML_SUFFIXES, *JSON_SUFFIXES, *YAML_SUFFIXES)
_HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+<(?:!doctype html|html)[\s>]", re.I)
_ZIP = b"PK\x03\x04"
_LIST_NAME = re.compile(r"tasks\.(?:md|jsonc?|ya?ml)|(?:prd|feature_list)\.json|issues\.jsonl", re.I)
_LONGEST_DATA = 20_000
"""A file of code or data goes into the prompt up to this size."""


@dataclass(eq=False)
class Part:
    path: Path | None
    """None for standard input and for issues."""
    name: str
    text: str = ""
    pictures: dict[str, bytes] = field(default_factory=dict)
    """Those that were embedded in it, by the names that now stand in its text."""
    original: bytes | None = None
    """The file itself, if its text does not show all of it."""
    converted: bool = False
    is_named: bool = False
    pointed_to_by: Part | None = None
    issues: Listing | None = None

    def leave_out_of_prompts(self) -> None:
        """Has its text handed over as a file instead."""
        if self.original is None:
            self.original = self.text.encode(errors="replace")
            if self.converted:
                self.name += ".md"
        self.text = ""


def read_bytes(path: Path) -> bytes:
    """No more of a file than it takes to see that it is too large."""
    try:
        with open(path, "rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Fault(f"it cannot be read: {error.strerror}", next_step="Check its path and permissions.") from None


def named(data: bytes, path: Path | None, name: str) -> Part:
    """A file that the user named. One that is meant to have text is refused if that cannot be read."""
    suffix = path.suffix.lower() if path else ""
    with source.blamed_on(name):
        part = _part(data, path, name, must_be_read=suffix in _SPEC_SUFFIXES)
        if not part.text.strip() and not part.original:
            raise Fault("it is empty", next_step="Write down what to build.")
    part.is_named = True
    return part


def found(path: Path, name: str, is_member: bool) -> Part:
    """A file that belongs to the spec without being named: as a member of a folder, or since the spec points to it."""
    suffix = path.suffix.lower()
    must_be_read = is_member and (suffix in DOCUMENT_SUFFIXES or is_named_as_a_list(path))
    with source.blamed_on(name):
        data = read_bytes(path)
        if must_be_read or suffix in (*DOCUMENT_SUFFIXES, *HTML_SUFFIXES) or len(data) <= _LONGEST_DATA:
            return _part(data, path, name, must_be_read)
        _require_small(data)
    return Part(path, name, original=data)


def of_issues(fetched: list[issues.Issue]) -> Part:
    with source.blamed_on("The issues"):
        listing = issues.read(fetched)
    numbers = some([f"#{item.id}" for item in listing.items])
    texts = [paragraphs(f"## {item.id}: {item.title}", item.body) for item in listing.items if item.open]
    name = f"issue {numbers}" if len(listing.items) == 1 else f"issues {numbers}"
    return Part(None, name, paragraphs(listing.background, *texts), is_named=True, issues=listing)


def is_named_as_a_list(path: Path | None) -> bool:
    """Whether a file has the name that a known tool gives its list of tasks."""
    return bool(path and _LIST_NAME.fullmatch(path.name))


def _part(data: bytes, path: Path | None, name: str, must_be_read: bool) -> Part:
    """A picture is handed over as a file. So is whatever else Loki cannot read: an agent may have a tool for it."""
    _require_small(data)
    if not path or path.suffix.lower() not in pictures.SUFFIXES:
        try:
            return _with_text(data, path, name)
        except Fault:
            if must_be_read:
                raise
    return Part(path, name, original=data)


def _with_text(data: bytes, path: Path | None, name: str) -> Part:
    part = Part(path, name)
    text = _converted_text(data, path.suffix.lower() if path else "")
    if text is None:
        text = source.decode(data)
    else:
        part.converted = True
        if not data.startswith(_ZIP):  # a Word file's pictures are in its text, but the look of a page is not
            part.original = data
    part.text, part.pictures = pictures.take_out(text)
    source.require_short(len(part.text.encode(errors="replace")))
    return part


def _converted_text(data: bytes, suffix: str) -> str | None:
    """None for a file that is text as it is. The content decides, since standard input has no name."""
    is_pdf = data.startswith(b"%PDF-")
    is_zip = data.startswith(_ZIP)
    if not (is_pdf or is_zip or suffix in HTML_SUFFIXES or _HTML_START.match(data)):
        return None
    from loki.spec import converting  # its libraries are slow to import

    if is_pdf:
        return converting.from_pdf(data)
    return converting.from_word(data) if is_zip else converting.from_html(data)


def _require_small(data: bytes) -> None:
    if len(data) > MAX_FILE_BYTES:
        raise Fault("it is larger than the limit of 25 MB", next_step="Split it, or make its pictures smaller.")
