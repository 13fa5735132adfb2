"""Turns a document into lines of a given width. With no width, as in a pipe, nothing is cut and Rich is not loaded."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, repeat

from loki.contract.text import plain
from loki.views.document import Block, Document, Heading, Line, Paragraph, Span, Table, dim, line

_INDENT = "  "
_GUTTER = 2
_NARROWEST = 6
_DEEPEST_REMARK = 26


def lay_out(document: Document, width: int | None) -> list[Line]:
    return [each for block in document for each in _block(block, width)]


def paint(spans: Line, coloured: bool) -> str:
    if not coloured:
        return "".join(span.text for span in spans)
    return "".join(_brush(style)(text) if style else text for text, style in spans)


@cache
def _brush(style: str) -> Callable[[str], str]:
    from rich.style import Style

    return Style.parse(style).render


def cells(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def size(spans: Line, measure: Callable[[str], int] = cells) -> int:
    return sum(measure(span.text) for span in spans)


def shorten(spans: Line, width: int) -> Line:
    if size(spans) <= width:
        return spans
    from rich.cells import set_cell_size

    kept: Line = []
    room = max(width - 1, 0)
    for text, style in spans:
        if cells(text) > room:
            return [*kept, Span(set_cell_size(text, room) + "…", style)]
        kept.append(Span(text, style))
        room -= cells(text)
    return kept


def _wrap(spans: Line, width: int | None) -> list[Line]:
    if width is None or size(spans) <= (width := max(width, _NARROWEST)):
        return [spans]
    from rich.cells import chop_cells

    text = "".join(span.text for span in spans)
    styles = [style for piece, style in spans for _ in piece]
    lines, start = [], 0
    while start < len(text):
        end = start + len(chop_cells(text[start : start + 2 * width], width)[0])
        if end < len(text) and (space := text.rfind(" ", start + 1, end + 1)) > 0:
            end = space
        edges = [at for at in range(start, end) if at == start or styles[at] != styles[at - 1]]
        lines.append([Span(text[a:b], styles[a]) for a, b in zip(edges, [*edges[1:], end], strict=True)])
        start = end + text.startswith(" ", end)
    return lines


def _hang(lead: Line, text: Line, width: int | None) -> list[Line]:
    """The text wraps beside what leads it."""
    taken = size(lead, cells if width else len)
    first, *rest = _wrap(text, width and width - taken)
    return [lead + first, *([Span(" " * taken), *each] for each in rest)]


def _block(block: Block, width: int | None) -> list[Line]:
    if isinstance(block, Heading):
        return [line(Span(block.text, "bold"))]
    indent = line(_INDENT * block.depth)
    if isinstance(block, Paragraph):
        return _hang(line(indent, block.mark, block.mark and " "), block.text, width)
    if isinstance(block, Table):
        return [indent + each for each in _table(block, width and width - size(indent))]
    return [line(indent if each else None, each) for each in plain(block.text).expandtabs(4).rstrip().split("\n")]


def _table(table: Table, width: int | None) -> Iterator[Line]:
    rows = [[line(cell) for cell in row] for row in table.rows]
    used = [number for number in range(len(table.columns)) if any(row[number] for row in rows)]
    remarks = [*table.remarks]
    if table.header and rows:
        remarks.insert(0, None)
        rows.insert(0, [line(dim(title)) for title in table.header])
    measure = cells if width else len
    kinds = [table.columns[number] for number in used]
    widths = [max(size(row[number], measure) for row in rows) for number in used]
    if width:
        widths = _fit(kinds, widths, width - _GUTTER * (len(used) - 1))
    for row, remark in zip(rows, chain(remarks, repeat(None)), strict=False):
        laid: Line = []
        owed, wrapped = 0, []  # spaces are written only before text, so that no line ends in them
        for number, kind, room in zip(used, kinds, widths, strict=True):
            cell = shorten(row[number], room) if width and kind == "s" else row[number]
            spare = room - size(cell, measure)
            if cell:
                laid.append(Span(" " * (owed + spare * (kind == "r"))))
                owed, spare = 0, spare * (kind != "r")
            if kind == "w":
                wrapped = cell
            else:
                laid += cell
            owed += spare + _GUTTER
        yield from _hang(laid, wrapped, width) if wrapped else [shorten(laid, width) if width else laid]
        if remark:
            under = line(" " * (min(widths[0], _DEEPEST_REMARK) + _GUTTER), dim("└ "), remark)
            yield shorten(under, width) if width else under


def _fit(kinds: list[str], widths: list[int], room: int) -> list[int]:
    """The widest of the columns that can give way do so first."""
    flexible = sorted((width, number) for number, width in enumerate(widths) if kinds[number] in "sw")
    room -= sum(widths) - sum(width for width, _ in flexible)
    fitted = list(widths)
    for done, (width, number) in enumerate(flexible):
        fitted[number] = min(width, max(room // (len(flexible) - done), _NARROWEST))
        room -= fitted[number]
    return fitted
