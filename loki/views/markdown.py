"""Turns a document into GitHub's Markdown, in which no text from a user or an agent becomes markup."""

import re

from loki.contract.report import Report
from loki.contract.text import plain
from loki.views import piped
from loki.views import report as content
from loki.views.document import CODE, QUOTED, Block, Document, Heading, Line, Paragraph, Span, Table, line

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^(\d*)([#+=-]|(?<=\d)[.)](?= |$))")
_REFERENCE = re.compile(r"(@(?=\w)|#(?=\d))")  # GitHub would notify a person, or close an issue, even if escaped


def report_markdown(report: Report) -> str:
    return markdown(content.account(report, None))


def markdown(document: Document) -> str:
    text, in_list = "", False
    for block in document:
        if isinstance(block, Paragraph) and not block.text:
            continue
        is_item = isinstance(block, Paragraph) and bool(block.mark or block.depth)
        text += ("\n" if is_item and in_list else "\n\n") + _block(block, in_list)
        in_list = is_item
    return text.strip() + "\n"


def _block(block: Block, in_list: bool) -> str:
    if isinstance(block, Heading):
        return f"## {_inline(line(block.text))}"
    if isinstance(block, Paragraph):
        text = _OPENS_A_BLOCK.sub(r"\1\\\2", _inline(line(block.mark, block.mark and " ", block.text)).strip())
        return "  " * (in_list and block.depth > 1) + "- " * bool(block.mark or block.depth) + text
    if not isinstance(block, Table):
        return _fenced(plain(block.text).rstrip())
    if block.drawing:
        return _fenced(piped.text([block._replace(depth=0)]).rstrip("\n"))
    header = [title.capitalize() for title in block.header] or [""] * len(block.columns)
    rule = ["--:" if kind == "r" else "---" for kind in block.columns]
    rows = [[_inline(line(cell), in_table=True) for cell in row] for row in block.rows]
    for row, remark in zip(rows, block.remarks, strict=False):
        row[-1] += f"<br>{_inline(line(remark), in_table=True)}" if remark else ""
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _inline(spans: Line, in_table: bool = False) -> str:
    return "".join(_span(span, in_table) for span in spans)


def _span(span: Span, in_table: bool) -> str:
    if span.style in (CODE, QUOTED):
        text = span.text[1:-1] if span.style == QUOTED else span.text
        ticks, space = _ticks(text, 1), " " * ("`" in text)
        return ticks + space + (text.replace("|", "\\|") if in_table else text) + space + ticks
    text = _REFERENCE.sub("\\1\u2060", _MARKUP.sub(r"\\\g<0>", span.text))
    return f"**{text}**" if "bold" in span.style and text[0].isalnum() and text[-1].isalnum() else text


def _fenced(text: str) -> str:
    return f"{_ticks(text, 3)}text\n{text}\n{_ticks(text, 3)}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
