"""Joins two additions to the same place in a document, such as a changelog. A heading that both add appears once."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

_NAME = re.compile(r".*\.(?:md|mdx|markdown|rst|adoc)|(?:changelog|changes|history|news|readme)(?:\.txt)?", re.I)
_HASHES = re.compile(r"(#{1,6}) ")
_UNDERLINE = re.compile(r"([=~^-])\1{2,}\s*")
_ITEM = re.compile(r"\s*(?:[-*+|]|\d+\.) ")


@dataclass
class _Section:
    heading: list[str]
    body: list[str] = field(default_factory=list)


def is_prose(path: str) -> bool:
    return bool(_NAME.fullmatch(PurePosixPath(path).name))


def join(landed: list[str], own: list[str]) -> list[str]:
    levels = [*_headings(landed).values(), *_headings(own).values()]
    if not levels:
        return _join_text(landed, own)
    sections = _split(landed, min(levels))
    gap = [] if own[-1:] and own[-1].strip() else own[-1:]
    for section in _split(own, min(levels)):
        same = next((each for each in sections if _title(each) == _title(section)), None)
        if same:
            same.body = join(same.body, section.body)
        else:
            sections.append(section)
    lines = list(sections[0].body)
    for section in sections[1:]:
        if lines and lines[-1].strip():
            lines.append("\r\n" if lines[-1].endswith("\r\n") else "\n")
        lines += [*section.heading, *section.body]
    return lines + gap if lines[-1].strip() else lines


def _join_text(landed: list[str], own: list[str]) -> list[str]:
    """Two lists become one, with no blank line in the middle."""
    filled = [number for number, line in enumerate(landed) if line.strip()]
    own_filled = [number for number, line in enumerate(own) if line.strip()]
    if not own_filled or landed == own:
        return landed
    if not filled:
        return own
    if not (_ITEM.match(landed[filled[0]]) and _ITEM.match(own[own_filled[0]])):
        return landed + own
    end = filled[-1] + 1
    own_end = own_filled[-1] + 1
    return landed[:end] + own[own_filled[0] : own_end] + max(landed[end:], own[own_end:], key=len)


def _split(lines: list[str], level: int) -> list[_Section]:
    """The first section has no heading: it goes on with the one that the lines were added to."""
    headings = _headings(lines)
    sections = [_Section([])]
    for number, line in enumerate(lines):
        if headings.get(number) == level:
            sections.append(_Section([line]))
        elif headings.get(number - 1) == level and not _HASHES.match(lines[number - 1]):
            sections[-1].heading.append(line)
        else:
            sections[-1].body.append(line)
    return sections


def _headings(lines: list[str]) -> dict[int, int]:
    """The level of each line that is a heading, by its number."""
    found = {}
    is_code = False
    for number, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=False)):
        if line.lstrip().startswith("```"):
            is_code = not is_code
        elif is_code:
            continue
        elif hashes := _HASHES.match(line):
            found[number] = len(hashes[1])
        elif line[:1].isalnum() and _UNDERLINE.fullmatch(below):
            found[number] = "=-~^".index(below[0]) + 1
    return found


def _title(section: _Section) -> str:
    return "".join(section.heading[:1]).strip()
