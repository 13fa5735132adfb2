"""Word, PDF and HTML as Markdown or plain text. This module is loaded on demand, as its libraries are slow to load."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import mammoth  # type: ignore[import-untyped]
from bs4 import BeautifulSoup
from markdownify import MarkdownConverter
from pypdf import PdfReader
from pypdf.errors import DependencyError, FileNotDecryptedError

from loki.spec.source import Fault

_MAX_PAGES = 500
_MAX_TAGS = 400_000
_MAX_UNPACKED_BYTES = 100_000_000

logging.getLogger("pypdf").addHandler(logging.NullHandler())  # it would print each flaw that it works around


def from_word(data: bytes) -> str:
    """Its pictures are in the text, as `data:` addresses."""
    with _reading("a Word file or another zip archive, and cannot be read as .docx"), ZipFile(BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise Fault("it unpacks to more than the limit of 100 MB", next_step="Split it.")
        _require_few_tags(sum(archive.read(name).count(b"<") for name in archive.namelist() if name.endswith(".xml")))
        html = mammoth.convert_to_html(BytesIO(data), style_map="comment-reference => sup").value
    return from_html(html.encode(), "utf-8")


def from_pdf(data: bytes) -> str:
    with _reading("a PDF file that is damaged"):
        try:
            pages = PdfReader(BytesIO(data)).pages
            if len(pages) > _MAX_PAGES:
                raise Fault(f"it has more than the limit of {_MAX_PAGES} pages", next_step="Split it.")
            return "\n\n".join(page.extract_text() for page in pages)
        except DependencyError, FileNotDecryptedError:
            raise Fault("it is an encrypted PDF file", next_step="Save it without protection.") from None


def from_html(data: bytes, encoding: str | None = None) -> str:
    _require_few_tags(data.count(b"<"))
    with _reading("HTML that cannot be parsed"):
        page = BeautifulSoup(data, "html.parser", from_encoding=encoding)
    converter = _Converter(
        heading_style="atx", bullets="-", escape_asterisks=False, escape_underscores=False, table_infer_header=True
    )
    return converter.convert_soup(page).strip()


class _Converter(MarkdownConverter):
    """Keeps what the library would drop: the state of a checkbox, and a picture in a table or a heading."""

    def convert_input(self, element: Any, text: str, parent_tags: set[str]) -> str:
        if element.get("type") != "checkbox":
            return text
        return "[x] " if element.has_attr("checked") else "[ ] "

    def convert_img(self, element: Any, text: str, parent_tags: set[str]) -> str:
        return f"![{element.get('alt', '')}](<{element.get('src', '')}>)"


def _require_few_tags(tags: int) -> None:
    if tags > _MAX_TAGS:
        raise Fault(f"it has more than the limit of {_MAX_TAGS:,} tags", next_step="Split it, or save it as Markdown.")


@contextmanager
def _reading(what_it_is: str) -> Iterator[None]:
    """On a damaged file the parsers raise errors of every class, and they warn about odd ones."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Fault:
        raise
    except Exception:
        raise Fault(f"it is {what_it_is}", next_step="Save it again, as .docx, PDF or Markdown.") from None
