"""Markdown as a tree of blocks, written out again in one form whatever its bullets and indentation."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from textwrap import dedent, indent
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block

from loki.spec.source import BOX, BOX_LINE, OTHER_BULLETS, TICKS, Fault

_DEEPEST = 100
_BOX = re.compile(rf"{BOX}(?P<optional>\\?\*(?=\s))?\s*")
_OTHER_BULLET = re.compile(rf"^([ \t]*+)[{OTHER_BULLETS}][^\S\n]+", re.M)
_INDENT = re.compile(r"^[^\S\n]++", re.M)
_FRONT_MATTER = re.compile(r"---[ \t]*\n[\w-]+:.*\n(?:.*\n){0,200}?---[ \t]*\n")


@dataclass(eq=False)
class Block:
    kind: Literal["heading", "text", "code", "hidden", "item"]
    """Front matter and comments are `hidden`."""
    line: int
    text: str = ""
    """An item's text is its first paragraph, without the box."""
    level: int = 0
    marker: str = "-"
    box: str | None = None
    """The sign in an item's checkbox, which is "" for an empty one."""
    optional: bool = False
    runs_on: bool = False
    """Whether an item's text goes on at the margin, where it may as well be a label for the items below."""
    children: list[Block] = field(default_factory=list)

    @property
    def done(self) -> bool:
        return bool(self.box and self.box in TICKS)

    def walk(self) -> Iterator[Block]:
        yield self
        for child in self.children:
            yield from child.walk()

    def boxes(self) -> list[Block]:
        """The checkbox items among this block and all that it holds."""
        return [block for block in self.walk() if block.box is not None]

    def render(self) -> str:
        lines = [self._head(), indent(render(self.children), "  ")]
        return "\n".join(filter(None, lines))

    def _head(self) -> str:
        if self.kind == "heading":
            return f"{'#' * self.level} {self.text}"
        if self.kind != "item":
            return self.text
        words = [self.marker]
        if self.box is not None:
            words.append("[x]" if self.done else "[ ]")
        if self.optional:
            words.append("(optional)")
        words.append(indent(self.text, "  ").lstrip())
        return " ".join(words).rstrip()


def walk(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from block.walk()


def render(blocks: Iterable[Block]) -> str:
    return join([block.render() for block in blocks])


def join(parts: list[str]) -> str:
    """The parts with blank lines between them, but none between two bullets."""
    joined = parts[:1]
    for part in parts[1:]:
        both_bullets = joined[-1].startswith("- ") and part.startswith("- ")
        joined += ["\n" if both_bullets else "\n\n", part]
    return "".join(joined)


def parse(text: str) -> list[Block]:
    lines = text.split("\n")
    top = Block("item", 0)
    if front := _FRONT_MATTER.match(text):
        top.children.append(Block("hidden", 1, front[0].strip()))
        text = "\n" * front[0].count("\n") + text[front.end() :]
    open_items = [top]
    heading_level = 0
    for token in _parser().parse(_with_plain_bullets(text)):
        start, end = token.map or (0, 0)
        parent = open_items[-1]
        if token.level >= _DEEPEST - 2:
            raise Fault("it is nested too deeply", start + 1, "Flatten it.")
        if token.type == "list_item_open":
            item = Block("item", start + 1, marker=f"{token.info}." if token.info else "-")
            parent.children.append(item)
            open_items.append(item)
        elif token.type == "list_item_close":
            open_items.pop()
        elif token.type == "heading_open":
            heading_level = int(token.tag[1])
        elif token.type == "heading_close":
            heading_level = 0
        elif token.type in ("fence", "html_block"):
            source = _tidy("\n".join(lines[start:end]))
            parent.children.append(Block("code" if token.type == "fence" else "hidden", start + 1, source))
        elif token.type == "inline":
            first, _, rest = token.content.partition("\n")
            words = f"{first.strip()}\n{_tidy(rest)}".strip()
            if parent is top or parent.children or parent.text or parent.box is not None:
                parent.children.append(Block("heading" if heading_level else "text", start + 1, words, heading_level))
            else:
                _begin_item(parent, words)
                parent.runs_on = any(not line[:1].isspace() for line in lines[start + 1 : end])
    return top.children


def _with_plain_bullets(text: str) -> str:
    """People nest by eye and type what they have for a bullet, so each box is made a list item of one width."""

    def plain_indent(spaces: re.Match[str]) -> str:
        return re.sub(r"[^\t]", " ", spaces[0].replace("\u3000", "  "))

    text = _INDENT.sub(plain_indent, text)
    text = BOX_LINE.sub(r"\g<indent>- ", text)
    return _OTHER_BULLET.sub(r"\1- ", text)


def _begin_item(item: Block, words: str) -> None:
    item.text = words
    if box := _BOX.match(words):
        item.box = box["state"] or (box["sign"] or "").replace("☐", "")
        item.optional = bool(box["optional"])
        item.text = words[box.end() :]


def _tidy(text: str) -> str:
    return dedent("\n".join(line.rstrip() for line in text.split("\n"))).strip("\n")


def _parser() -> MarkdownIt:
    """A parser of blocks only. Indentation alone makes no code, and of HTML only a comment hides what it holds."""

    def comment(state: StateBlock, start: int, end: int, silent: bool) -> bool:
        opens = state.src.startswith("<!--", state.bMarks[start] + state.tShift[start])
        return opens and html_block(state, start, end, silent)

    parser = MarkdownIt("commonmark", {"maxNesting": _DEEPEST}).disable(["code", "reference", "inline", "text_join"])
    parser.block.ruler.at("html_block", comment, {"alt": ["paragraph", "blockquote"]})
    return parser
