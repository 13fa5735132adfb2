"""Joins two runs of whole lines that were added to the same place in code or data."""

import re

IMPORT = re.compile(r"""(?:import|from|use|using|#include)\s.*[\w;"'>*]\s*|export .* from ['"].*\s*""")
_MODULE = re.compile(r"""["'<]([^"'>]+)""")
_KEYWORDS = "def|class|function|const|let|var|val|fn|fun|func|type|interface|enum|struct|trait|mod|module|case"
_DEFINITION = re.compile(rf"\s*(?:[\w()]+ +)*?(?:{_KEYWORDS}) +(?:\([^)]*\) *)?([\w$.\"'-]+)")
_KEY = re.compile(r"""\s*(?:export +)?["']?([\w$@./-][\w$@./:-]*?)["']?\s*(?:=|:(?:\s|["'\[{])|[<>~!]=)""")
_TABLE = re.compile(r"(\[[^\[\]]+\])\s*$")
_METHOD = re.compile(r"\s*(?:\w+ +)*(\w+\([^()]*\))\s*\{\s*$")
_LEAVES = re.compile(r"\s*(return|raise|throw)\b")
_GOES_ON = ("else", "try", "finally")


def join(landed: list[str], own: list[str]) -> list[str] | None:
    """None if both give a meaning to one name, or if either order would move lines into another block."""
    imported = {line for line in landed if IMPORT.fullmatch(line)}
    own = [line for line in own if line not in imported]
    if all(map(IMPORT.fullmatch, landed + own)):
        return _in_order(landed, own)
    if not _filled(landed) or not _filled(own):
        return landed + own
    if names(landed) & names(own):
        return None
    if _may_precede(landed, own):
        return landed + own
    return own + landed if _may_precede(own, landed) else None


def names(lines: list[str]) -> set[str]:
    """What the outermost of these lines define. Two ways out of one block clash as two definitions do."""
    found: set[str] = set()
    outermost = min(map(_depth, _filled(lines)), default=0)
    for line in _filled(lines):
        if _depth(line) > outermost:
            continue
        if _TABLE.match(line):  # the keys from here on belong to tables of their own
            return found | {match[1] for match in map(_TABLE.match, lines) if match}
        for pattern in (_DEFINITION, _KEY, _METHOD, _LEAVES):
            if match := pattern.match(line):
                found.add(match[1])
                break
    return found.difference(_GOES_ON)


def _in_order(landed: list[str], own: list[str]) -> list[str]:
    """Imports that were sorted stay so, since linters ask for that."""
    if all(side == sorted(side, key=_import_order) for side in (landed, own)):
        return sorted(landed + own, key=_import_order)
    return landed + own


def _import_order(line: str) -> tuple[bool, str]:
    module = _MODULE.search(line)
    return line.startswith("from "), (module[1] if module else line).lower()


def _may_precede(first: list[str], second: list[str]) -> bool:
    """False if `first` ends the block, the table or the run of imports that `second` goes on with."""
    opening = _filled(second)[0]
    if any(map(_TABLE.match, first)) and not _TABLE.match(opening):
        return False
    if IMPORT.fullmatch(opening) and not IMPORT.fullmatch(_filled(first)[0]):
        return False
    return min(map(_depth, _filled(first))) >= _depth(opening)


def _filled(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip()]


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
