"""Turns a document into plain text for a pipe or a file. Nothing is cut or wrapped, and Rich is not loaded."""

from collections.abc import Iterator

from loki.views.document import GUTTER, RIGHT, Block, Document, Heading, Paragraph, Table, indent, line, text_of


def text(document: Document) -> str:
    lines = []
    for block in document:
        lines += _block(block)
    return "".join(f"{each}\n" for each in lines)


def _block(block: Block) -> list[str]:
    if isinstance(block, Heading):
        return [text_of(line(block.text))]
    if isinstance(block, Paragraph):
        return [text_of(block.lead + block.text)]
    if isinstance(block, Table):
        margin = text_of(indent(block.depth))
        return [margin + row for row in _table(block)]
    return [text_of(each) for each in block.lines]


def _table(table: Table) -> Iterator[str]:
    cells = table.cells()
    rows = [list(map(text_of, row)) for row in cells.rows]
    widths = [max(map(len, texts)) for texts in zip(*rows, strict=True)]
    for row, remark in zip(rows, cells.remarks, strict=True):
        padded = []
        for cell, column, width in zip(row, cells.columns, widths, strict=True):
            padded.append(cell.rjust(width) if column is RIGHT else cell.ljust(width))
        yield (" " * GUTTER).join(padded).rstrip()
        if remark:
            margin = " " * (widths[0] + GUTTER)
            yield f"{margin}└ {text_of(remark)}"
