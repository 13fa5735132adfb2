"""Lays a document out for a terminal. Rich fits its tables and paragraphs to the window."""

import io
from collections.abc import Iterator

from rich import table as rich_table
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from loki.views.document import (
    GUTTER,
    LEFT,
    RIGHT,
    WRAP,
    Block,
    Cells,
    Document,
    Heading,
    Line,
    Paragraph,
    Table,
    bold,
    dim,
    indent,
    line,
)

Row = list[Segment]
"""One line of the screen."""

_NARROWEST_TEXT = 6
_MEASURING_CONSOLE = Console(file=io.StringIO())


def lay_out(document: Document, width: int) -> list[Row]:
    rows = []
    for block in document:
        rows += _block(block, width)
    return rows


def styled(spans: Line) -> Row:
    return [Segment(span.text, Style.parse(span.style) if span.style else None) for span in spans]


def paint(row: Row, coloured: bool) -> str:
    """Return a row's text, with the escape codes of its styles if `coloured`."""
    pieces = []
    for segment in row:
        if coloured and segment.style:
            pieces.append(segment.style.render(segment.text))
        else:
            pieces.append(segment.text)
    return "".join(pieces)


def shorten(row: Row, width: int) -> Row:
    """Cut a row that is wider than `width`, and end it with an ellipsis."""
    if Segment.get_line_length(row) <= width:
        return row
    kept = Segment.adjust_line_length(row, max(width - 1, 0))
    style = kept[-1].style if kept else None
    return [*kept, Segment("…", style)]


def at_most(rows: list[Row], limit: int) -> list[Row]:
    """Keep the first rows. If any are dropped, the last one that is kept ends with an ellipsis."""
    kept = rows[: max(limit, 0)]
    if kept and len(kept) < len(rows):
        kept[-1] = [*kept[-1], Segment(" …")]
    return kept


def _block(block: Block, width: int) -> list[Row]:
    if isinstance(block, Heading):
        return [styled(line(bold(block.text)))]
    if isinstance(block, Paragraph):
        return _hanging(block.lead, block.text, width)
    if isinstance(block, Table):
        lead = styled(indent(block.depth))
        inner = max(width - Segment.get_line_length(lead), 1)
        return [lead + row for row in _table(block, inner)]
    return [styled(each) for each in block.lines]


def _hanging(start: Line, text: Line, width: int) -> list[Row]:
    """Wrap the text beside its start."""
    lead = styled(start)
    taken = Segment.get_line_length(lead)
    wrapped = _render(Text.assemble(*text), max(width - taken, _NARROWEST_TEXT))
    if not wrapped:
        return [lead]
    rows = [lead + wrapped[0]]
    for row in wrapped[1:]:
        rows.append([Segment(" " * taken), *row])
    return rows


def _table(table: Table, width: int) -> Iterator[Row]:
    cells = table.cells()
    if not cells.columns:
        return
    rows = _render(_grid(cells), width)
    if not any(cells.remarks):
        yield from rows
        return
    first_column = max(Text.assemble(*row[0]).cell_len for row in cells.rows)
    margin = GUTTER
    if first_column <= width // 3:
        margin += first_column
    for row, remark in zip(rows, cells.remarks, strict=True):
        yield row
        lead = line(" " * margin, dim("└ "))
        if remark and table.whole_remarks:
            yield from _hanging(lead, remark, width)
        elif remark:
            yield shorten(styled(line(lead, remark)), width)


def _grid(cells: Cells) -> rich_table.Table:
    grid = rich_table.Table.grid(padding=(0, GUTTER, 0, 0))
    for column in cells.columns:
        grid.add_column(
            justify="right" if column is RIGHT else "left",
            no_wrap=column in (LEFT, RIGHT),
            overflow="fold" if column is WRAP else "ellipsis",
        )
    for row in cells.rows:
        texts = []
        for cell, column in zip(row, cells.columns, strict=True):
            texts.append(Text.assemble(*cell, no_wrap=column is not WRAP))
        grid.add_row(*texts)
    return grid


def _render(part: Text | rich_table.Table, width: int) -> list[Row]:
    """Render without trailing spaces, which would wrap when the window shrinks."""
    options = _MEASURING_CONSOLE.options.update_width(width)
    rows = _MEASURING_CONSOLE.render_lines(part, options, pad=False)
    for row in rows:
        while row and not row[-1].text.strip(" "):
            row.pop()
        if row:
            row[-1] = Segment(row[-1].text.rstrip(" "), row[-1].style)
    return rows
