"""A document is what a view says, apart from how it is shown: on a terminal, in a pipe or as Markdown.

Text enters through `line` and `Verbatim`, and is never parsed for markup or passed on with its escape codes.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from loki.contract.text import plain

CODE = "cyan"
"""The style of a span that Markdown shows as code."""

QUOTED = "not dim cyan"
"""The style of a span of code whose text includes its backticks."""

GUTTER = 2
"""The number of spaces between two columns."""

_BREAKS = re.compile("[\t\n\u2028\u2029]")


class Span(NamedTuple):
    """A run of text in one Rich style."""

    text: str
    style: str = ""


Line = list[Span]
Part = str | Span | Line | None


def line(*parts: Part) -> Line:
    """Join the parts into one line without control characters. Empty parts are left out."""
    spans: Line = []
    for part in parts:
        if isinstance(part, str):
            spans.append(Span(part))
        elif isinstance(part, Span):
            spans.append(part)
        elif part:
            spans.extend(part)
    return [_printable(span) for span in spans if span.text]


def _printable(span: Span) -> Span:
    if span.text.isprintable():
        return span
    return Span(_BREAKS.sub(" ", plain(span.text)), span.style)


def joined(parts: Sequence[Part], between: str = " · ") -> Line:
    """Join the parts that are not empty, with a dim separator."""
    separated: list[Part] = []
    for part in filter(None, parts):
        if separated:
            separated.append(dim(between))
        separated.append(part)
    return line(*separated)


def indent(depth: int) -> Line:
    return line("  " * depth)


def text_of(spans: Line) -> str:
    return "".join(span.text for span in spans)


def size(spans: Line) -> int:
    """Return the width of a line of Loki's own words, which have no wide characters."""
    return len(text_of(spans))


def bold(text: str) -> Span:
    return Span(text, "bold")


def dim(text: str) -> Span:
    return Span(text, "dim")


def code(text: str) -> Span:
    return Span(text, CODE)


def prose(text: str, style: str = "") -> Line:
    """Style one of Loki's own sentences, in which commands stand in backticks."""
    spans = []
    for number, piece in enumerate(re.split(r"(`[^`]+`)", plain(text))):
        is_quoted = number % 2 == 1
        spans.append(Span(piece, QUOTED if is_quoted else style))
    return line(spans)


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    """Text that wraps. A paragraph with a `mark` or a `depth` is an item of a list."""

    text: Line
    mark: Span | None = None
    depth: int = 0

    @property
    def lead(self) -> Line:
        """The indent and the mark, beside which the text wraps."""
        if self.mark:
            return line(indent(self.depth), self.mark, " ")
        return indent(self.depth)


class Column(Enum):
    """How a table's column aligns its text, and whether it gives way in a narrow window."""

    LEFT = auto()
    RIGHT = auto()
    CUT = auto()
    """The text is shortened to fit."""
    WRAP = auto()
    """The text goes on in further lines. Only the last column may wrap."""


LEFT = Column.LEFT
RIGHT = Column.RIGHT
CUT = Column.CUT
WRAP = Column.WRAP


class Cells(NamedTuple):
    """A table without its empty columns. The header is the first row, and each row has a remark."""

    columns: list[Column]
    rows: list[list[Line]]
    remarks: list[Line]


class Table(NamedTuple):
    columns: Sequence[Column]
    rows: Sequence[Sequence[Part]]
    header: Sequence[str] = ()
    depth: int = 0
    drawing: bool = False
    """Whether the table is a picture, which needs letters of one width."""
    remarks: Sequence[Part] = ()
    """A remark for each row, shown on a line under it. A table with remarks must have no column that wraps."""
    whole_remarks: bool = False
    """Whether a long remark goes on over further lines. Otherwise it is cut."""

    def cells(self) -> Cells:
        rows = [list(map(line, row)) for row in self.rows]
        remarks = [line(remark) for remark in self.remarks or [None] * len(rows)]
        used = [number for number in range(len(self.columns)) if any(row[number] for row in rows)]
        if self.header and rows:
            rows.insert(0, [line(dim(title)) for title in self.header])
            remarks.insert(0, [])
        kept = []
        for row in rows:
            kept.append([row[number] for number in used])
        return Cells([self.columns[number] for number in used], kept, remarks)


class Verbatim(NamedTuple):
    """Text that keeps its lines and is never wrapped or cut."""

    text: str
    depth: int = 1

    @property
    def lines(self) -> list[Line]:
        texts = plain(self.text).expandtabs(4).rstrip().split("\n")
        return [line(indent(self.depth), text) if text else [] for text in texts]


Block = Heading | Paragraph | Table | Verbatim
Document = list[Block]
GAP = Paragraph([])


def section(title: str, blocks: Sequence[Block]) -> Document:
    """Put a title over the blocks. A section without blocks is left out."""
    if not blocks:
        return []
    return [GAP, Heading(title), *blocks]


def paragraphs(text: str, mark: Span | None = None, depth: int = 0, style: str = "") -> Document:
    """Show a message of Loki's: its first line wraps, and any further lines are kept as they are."""
    first, _, rest = text.strip().partition("\n")
    document: Document = [Paragraph(prose(first, style), mark, depth)]
    if rest:
        document.append(Verbatim(rest, depth + 1))
    return document


def facts(values: dict[str, Part], depth: int = 0) -> Table:
    """Make a table of names and their values, without the names that have none."""
    rows = [(dim(name), value) for name, value in values.items() if value]
    return Table([LEFT, WRAP], rows, depth=depth)
