"""A document as plain text for a pipe or a file. Nothing is cut or wrapped, and Rich is not loaded."""

from collections.abc import Iterator

from loki.views.document import GUTTER, Block, Document, Heading, Line, Paragraph, Table, indent, line


def text(document: Document) -> str:
    return "".join(f"{each}\n" for block in document for each in _block(block))


def _words(spans: Line) -> str:
    return "".join(span.text for span in spans)


def _block(block: Block) -> list[str]:
    if isinstance(block, Heading):
        return [_words(line(block.text))]
    if isinstance(block, Paragraph):
        return [_words(block.lead + block.text)]
    if isinstance(block, Table):
        return [_words(indent(block.depth)) + each for each in _table(block)]
    return [*map(_words, block.lines)]


def _table(table: Table) -> Iterator[str]:
    kinds, cells, remarks = table.cells()
    rows = [[*map(_words, row)] for row in cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    shapes = [f"{'>' if kind == 'r' else '<'}{width}" for kind, width in zip(kinds, widths, strict=True)]
    for row, remark in zip(rows, remarks, strict=True):
        yield (" " * GUTTER).join(map(format, row, shapes)).rstrip()
        if remark:
            yield f"{' ' * (widths[0] + GUTTER)}└ {_words(remark)}"
