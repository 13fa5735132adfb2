"""Markdown as a tree of blocks, written out again in one form whatever its bullets and indentation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from textwrap import dedent, indent
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block

from loki.spec.source import BOX, BOX_LINE, BULLETS, Fault

_DEEPEST = 100
_BOX = re.compile(rf"{BOX}(?P<optional>\\?\*(?=\s))?\s*")
_BULLET = re.compile(rf"^([ \t]*+)[{BULLETS[3:]}][^\S\n]+", re.M)
_ODD_INDENT = re.compile(r"^[^\S\n]++", re.M)
_FRONT_MATTER = re.compile(r"---[ \t]*\n[\w-]+:.*\n(?:.*\n){0,200}?---[ \t]*\n")
_TICKS = "xXхХ×✓✔✅☑☒"  # noqa: RUF001


@dataclass(eq=False)
class Block:
    kind: Literal["heading", "text", "code", "item"]
    line: int
    text: str = ""
    """Of an item: its first paragraph, without the box."""
    level: int = 0
    marker: str = "-"
    done: bool | None = None
    """None without a box."""
    optional: bool = False
    children: list["Block"] = field(default_factory=list)

    def walk(self) -> Iterator["Block"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def head(self) -> str:
        if self.kind != "item":
            return f"{'#' * self.level} {self.text}" if self.level else self.text
        box = {None: "", True: "[x] ", False: "[ ] "}[self.done] + "(optional) " * self.optional
        return f"{self.marker} {box}{indent(self.text, '  ').lstrip()}".rstrip()

    def render(self) -> str:
        return "\n".join(filter(None, (self.head(), indent(render(self.children), "  "))))


def render(blocks: list[Block]) -> str:
    return join([block.render() for block in blocks])


def join(parts: list[str]) -> str:
    """Blank lines between blocks, but none between bullets."""
    gaps = ["\n" if a.startswith("- ") and b.startswith("- ") else "\n\n" for a, b in pairwise(parts)]
    return "".join(part + gap for part, gap in zip(parts, [*gaps, ""], strict=False))


def parse(text: str) -> list[Block]:
    lines, top = text.split("\n"), Block("item", 0)
    if front := _FRONT_MATTER.match(text):
        top.children.append(Block("code", 1, front[0].strip()))
        text = "\n" * front[0].count("\n") + text[front.end() :]
    # People nest by eye and type what they have for a bullet, so each box is first made a list item of one width.
    text = _ODD_INDENT.sub(lambda spaces: re.sub(r"[^\t\u3000]", " ", spaces[0]).replace("\u3000", "  "), text)
    text = _BULLET.sub(r"\1- ", BOX_LINE.sub(r"\g<indent>- ", text))
    stack, level = [top], 0
    for token in _parser().parse(text):
        start, end = token.map or (0, 0)
        parent = stack[-1]
        if token.level >= _DEEPEST - 2:
            raise Fault("it is nested too deeply", start + 1, "Flatten it.")
        if token.type == "list_item_open":
            stack.append(Block("item", start + 1, marker=f"{token.info}." if token.info else "-"))
            parent.children.append(stack[-1])
        elif token.type == "list_item_close":
            stack.pop()
        elif token.type in ("heading_open", "heading_close"):
            level = int(token.tag[1]) if token.nesting > 0 else 0
        elif token.type in ("fence", "html_block"):
            parent.children.append(Block("code", start + 1, _tidy("\n".join(lines[start:end]))))
        elif token.type == "inline":
            first, _, rest = token.content.partition("\n")
            words = f"{first.strip()}\n{_tidy(rest)}".strip()
            if parent is top or parent.children or parent.text or parent.done is not None:
                parent.children.append(Block("heading" if level else "text", start + 1, words, level))
            else:
                _begin(parent, words)
    return top.children


def _begin(item: Block, words: str) -> None:
    if box := _BOX.match(words):
        item.done, item.optional = (box["state"] or box["sign"] or " ") in _TICKS, bool(box["optional"])
    item.text = words[box.end() :] if box else words


def _tidy(text: str) -> str:
    return dedent("\n".join(line.rstrip() for line in text.split("\n"))).strip("\n")


def _parser() -> MarkdownIt:
    """Blocks only. Indentation alone makes no code, and of HTML only a comment hides what it holds."""

    def comment(state: StateBlock, start: int, end: int, silent: bool) -> bool:
        opens = state.src.startswith("<!--", state.bMarks[start] + state.tShift[start])
        return opens and html_block(state, start, end, silent)

    parser = MarkdownIt("commonmark", {"maxNesting": _DEEPEST}).disable(["code", "reference", "inline", "text_join"])
    parser.block.ruler.at("html_block", comment, {"alt": ["paragraph", "blockquote"]})
    return parser
