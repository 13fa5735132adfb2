"""A document on a terminal: Rich fits its tables and paragraphs to the window."""

import io
from collections.abc import Iterator
from functools import cache
from typing import Literal

from rich import table as tables
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from loki.views.document import GUTTER, Block, Document, Heading, Line, Paragraph, Span, Table, dim, indent, line

Row = list[Segment]
"""One line of the screen."""

_NARROWEST = 6


def lay_out(document: Document, width: int) -> list[Row]:
    return [row for block in document for row in _block(block, width)]


def styled(spans: Line) -> Row:
    return [Segment(text, Style.parse(style) if style else None) for text, style in spans]


def paint(row: Row, coloured: bool) -> str:
    return "".join(style.render(text) if coloured and style else text for text, style, _ in row)


def shorten(row: Row, width: int) -> Row:
    if Segment.get_line_length(row) <= width:
        return row
    kept = Segment.adjust_line_length(row, max(width - 1, 0))
    return [*kept, Segment("…", kept[-1].style if kept else None)]


@cache
def _console() -> Console:
    """It only measures."""
    return Console(file=io.StringIO())


def _block(block: Block, width: int) -> list[Row]:
    if isinstance(block, Heading):
        return [styled(line(Span(block.text, "bold")))]
    if isinstance(block, Paragraph):
        return _hang(styled(block.lead), block.text, width)
    if isinstance(block, Table):
        lead = styled(indent(block.depth))
        return [lead + row for row in _table(block, max(width - Segment.get_line_length(lead), 1))]
    return [*map(styled, block.lines)]


def _hang(lead: Row, text: Line, width: int) -> list[Row]:
    """The text wraps beside what leads it."""
    taken = Segment.get_line_length(lead)
    first, *rest = _render(Text.assemble(*text), max(width - taken, _NARROWEST)) or [[]]
    return [lead + first, *([Segment(" " * taken), *row] for row in rest)]


def _table(table: Table, width: int) -> Iterator[Row]:
    kinds, rows, remarks = table.cells()
    grid = tables.Table.grid(padding=(0, GUTTER, 0, 0))
    for kind in kinds:
        side: Literal["left", "right"] = "right" if kind == "r" else "left"
        grid.add_column(justify=side, no_wrap=kind in "lr", overflow="fold" if kind == "w" else "ellipsis")
    for row in rows:
        grid.add_row(*(Text.assemble(*cell, no_wrap=kind != "w") for cell, kind in zip(row, kinds, strict=True)))
    if not any(remarks):
        yield from _render(grid, width) if kinds else []
        return
    first = max(Text.assemble(*row[0]).cell_len for row in rows)
    depth = GUTTER + (first if first <= width // 3 else 0)
    for laid, remark in zip(_render(grid, width), remarks, strict=True):
        yield laid
        if remark:
            yield shorten(styled(line(" " * depth, dim("└ "), remark)), width)


def _render(part: Text | tables.Table, width: int) -> list[Row]:
    """No line ends in spaces, which would wrap when the window shrinks."""
    console = _console()
    rows = console.render_lines(part, console.options.update_width(width), pad=False)
    for row in rows:
        while row and not row[-1].text.strip(" "):
            row.pop()
        row[-1:] = [last._replace(text=last.text.rstrip(" ")) for last in row[-1:]]
    return rows
