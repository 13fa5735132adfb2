"""Turns a document into GitHub's Markdown, in which no text from a user or an agent becomes markup."""

import re

from loki.contract.report import Report
from loki.contract.text import plain
from loki.views import piped
from loki.views.document import CODE, QUOTED, RIGHT, Block, Document, Heading, Line, Paragraph, Span, Table, line
from loki.views.report import account

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^(\d*)([#+=-]|(?<=\d)[.)](?= |$))")
_REFERENCE = re.compile(r"(@(?=\w)|#(?=\d))")  # GitHub would notify a person, or close an issue, even if escaped
_WORD_JOINER = "\u2060"


def report_markdown(report: Report) -> str:
    return markdown(account(report, None))


def markdown(document: Document) -> str:
    text = ""
    in_list = False
    for block in document:
        if isinstance(block, Paragraph) and not block.text:
            continue
        text += "\n" if in_list and _is_item(block) else "\n\n"
        text += _block(block, in_list)
        in_list = _is_item(block)
    return text.strip() + "\n"


def _is_item(block: Block) -> bool:
    return isinstance(block, Paragraph) and bool(block.mark or block.depth)


def _block(block: Block, in_list: bool) -> str:
    if isinstance(block, Heading):
        return f"## {_inline(line(block.text))}"
    if isinstance(block, Paragraph):
        return _paragraph(block, in_list)
    if isinstance(block, Table):
        return _table(block)
    return _fenced(plain(block.text).rstrip())


def _paragraph(paragraph: Paragraph, in_list: bool) -> str:
    text = _inline(line(paragraph.lead, paragraph.text)).strip()
    text = _OPENS_A_BLOCK.sub(r"\1\\\2", text)
    if in_list and paragraph.depth > 1:
        return f"  - {text}"
    if _is_item(paragraph):
        return f"- {text}"
    return text


def _table(table: Table) -> str:
    if table.drawing:
        return _fenced(piped.text([table._replace(depth=0)]).rstrip("\n"))
    header = [title.capitalize() for title in table.header] or [""] * len(table.columns)
    rule = ["--:" if column is RIGHT else "---" for column in table.columns]
    rows = []
    for row in table.rows:
        rows.append([_inline(line(cell), in_table=True) for cell in row])
    for cells, remark in zip(rows, table.remarks, strict=False):
        if remark:
            cells[-1] += f"<br>{_inline(line(remark), in_table=True)}"
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def _inline(spans: Line, in_table: bool = False) -> str:
    return "".join(_span(span, in_table) for span in spans)


def _span(span: Span, in_table: bool) -> str:
    if span.style == CODE:
        return _code(span.text, in_table)
    if span.style == QUOTED:
        return _code(span.text[1:-1], in_table)
    text = _MARKUP.sub(r"\\\g<0>", span.text)
    text = _REFERENCE.sub(rf"\1{_WORD_JOINER}", text)
    if "bold" in span.style and text[0].isalnum() and text[-1].isalnum():
        return f"**{text}**"
    return text


def _code(text: str, in_table: bool) -> str:
    ticks = _ticks(text, 1)
    if in_table:
        text = text.replace("|", "\\|")
    if "`" in text:
        text = f" {text} "
    return f"{ticks}{text}{ticks}"


def _fenced(text: str) -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}text\n{text}\n{ticks}"


def _ticks(text: str, least: int) -> str:
    """Return a run of backticks that is longer than any in the text."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(least, longest + 1)
