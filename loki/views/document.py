"""What a view says, apart from how it is shown: on a terminal, in a pipe or as Markdown.

Text enters through `line` and `Verbatim`, and is never parsed for markup or passed on with its escape codes.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from loki.contract.text import plain

CODE, QUOTED = "cyan", "not dim cyan"
"""Styles that Markdown shows as code. A quoted span has its backticks in its text."""

GUTTER = 2
"""The spaces between two columns."""

_BREAKS = re.compile("[\t\n\u2028\u2029]")


class Span(NamedTuple):
    text: str
    style: str = ""


Line = list[Span]
Part = str | Span | Line | None


def line(*parts: Part) -> Line:
    spans = [span for part in parts if part for span in _spans(part)]
    return [Span(text if text.isprintable() else _BREAKS.sub(" ", plain(text)), style) for text, style in spans if text]


def _spans(part: str | Span | Line) -> Line:
    return [Span(part)] if isinstance(part, str) else [part] if isinstance(part, Span) else part


def joined(parts: Sequence[Part], between: str = " · ") -> Line:
    return line(*[each for part in parts if part for each in (Span(between, "dim"), part)][1:])


def indent(depth: int) -> Line:
    return line("  " * depth)


def size(spans: Line) -> int:
    """Of Loki's own words, which have no wide characters."""
    return sum(len(span.text) for span in spans)


def dim(text: str) -> Span:
    return Span(text, "dim")


def code(text: str) -> Span:
    return Span(text, CODE)


def prose(text: str, style: str = "") -> Line:
    """One of Loki's own sentences, in which commands stand in backticks."""
    pieces = re.split(r"(`[^`]+`)", plain(text))
    return line(*(Span(piece, QUOTED if number % 2 else style) for number, piece in enumerate(pieces)))


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    """It wraps. With a `mark` or a `depth` it is an item of a list."""

    text: Line
    mark: Span | None = None
    depth: int = 0

    @property
    def lead(self) -> Line:
        return line(indent(self.depth), self.mark, self.mark and " ")


class Table(NamedTuple):
    """`columns` has a letter for each: `l`eft, `r`ight, `s`hortened to fit or, for the last, `w`rapped."""

    columns: str
    rows: Sequence[Sequence[Part]]
    header: Sequence[str] = ()
    depth: int = 0
    drawing: bool = False
    """It needs letters of one width."""
    remarks: Sequence[Part] = ()
    """One for each row, shown on a line under it. Only where no column wraps."""

    def cells(self) -> tuple[list[str], list[list[Line]], list[Line]]:
        """The letters of the columns that are not empty, the rows with the header first, and a remark for each."""
        rows = [[*map(line, row)] for row in self.rows]
        used = [number for number in range(len(self.columns)) if any(row[number] for row in rows)]
        remarks = [*map(line, self.remarks or [None] * len(rows))]
        if self.header and rows:
            rows, remarks = [[line(dim(title)) for title in self.header], *rows], [[], *remarks]
        return [self.columns[number] for number in used], [[row[number] for number in used] for row in rows], remarks


class Verbatim(NamedTuple):
    text: str
    depth: int = 1

    @property
    def lines(self) -> list[Line]:
        texts = plain(self.text).expandtabs(4).rstrip().split("\n")
        return [line(indent(self.depth), each) if each else [] for each in texts]


Block = Heading | Paragraph | Table | Verbatim
Document = list[Block]
GAP = Paragraph([])


def when(condition: object, *blocks: Block) -> Document:
    return list(blocks) if condition else []


def section(title: str, blocks: Sequence[Block]) -> Document:
    """Nothing, if there is nothing to put under the title."""
    return when(blocks, GAP, Heading(title), *blocks)


def paragraphs(text: str, mark: Span | None = None, depth: int = 0, style: str = "") -> Document:
    """A message of Loki's that may have several lines."""
    first, _, rest = text.strip().partition("\n")
    return [Paragraph(prose(first, style), mark, depth), *when(rest, Verbatim(rest, depth + 1))]
