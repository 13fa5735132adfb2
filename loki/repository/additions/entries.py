"""Merges lines in which both sides have added entries to a list that is separated by commas."""

import re
from difflib import SequenceMatcher

from loki.repository.additions import lines

_TOKEN = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+|.""", re.S)
_MOST_TOKENS = 2000
_CALL = re.compile(r"[\w>\]]\((?:[^()]|\([^()]*\))*$")
_EMPTY_LIST = re.compile(r"[=:]\s*[\[{]$")
_OPENING = ("(", "[", "{")
_CLOSING = (")", "]", "}")


def merge(base: str, landed: str, own: str) -> str | None:
    """None unless each side is `base` with entries added. Arguments of a call are no list: their places matter."""
    tokens = _TOKEN.findall(base)
    by_landed = _insertions(tokens, _TOKEN.findall(landed))
    by_own = _insertions(tokens, _TOKEN.findall(own))
    if by_landed is None or by_own is None:
        return None
    merged = list(tokens)
    for place in sorted({*by_landed, *by_own}, reverse=True):
        before = "".join(tokens[:place])
        added = [side[place] for side in (by_landed, by_own) if place in side]
        fills_a_list = bool(_EMPTY_LIST.search(before)) and "".join(tokens[place : place + 1]) in _CLOSING
        if _CALL.search(before) or not (fills_a_list or all(map(_is_entry, added))):
            return None
        joined = _join(added[0], added[-1], before, fills_a_list)
        if joined is None:
            return None
        merged.insert(place, joined)
    elsewhere = {place: text for place, text in by_own.items() if place not in by_landed}
    if _names("\n,".join(by_landed.values())) & _names("\n,".join(elsewhere.values())):
        return None
    return "".join(merged)


def _insertions(base: list[str], side: list[str]) -> dict[int, str] | None:
    """What `side` inserts before each token of `base`. None if it has taken anything away."""
    if len(side) > _MOST_TOKENS or len(side) < len(base):
        return None
    start = next((place for place, token in enumerate(base) if side[place] != token), len(base))
    end = start + len(side) - len(base)
    if side[end:] == base[start:]:
        return {start: "".join(side[start:end])} if end > start else {}
    found = {}
    for kind, place, _, first, last in SequenceMatcher(None, base, side, autojunk=False).get_opcodes():
        if kind == "insert":
            found[place] = "".join(side[first:last])
        elif kind != "equal":
            return None
    return found


def _is_entry(text: str) -> bool:
    return text.startswith(",") or text.rstrip().endswith(",")


def _join(landed: str, own: str, before: str, fills_a_list: bool) -> str | None:
    if landed == own:
        return landed
    known = [entry.strip() for entry in _split(landed)]
    new = [entry for entry in _split(own) if not entry.strip() or entry.strip() not in known]
    own = ",".join(new)
    if _names(landed) & _names(own):
        return None
    if not own.strip():
        return landed
    if fills_a_list:
        return f"{landed.rstrip().removesuffix(',')},{'' if own[0].isspace() else ' '}{own}"
    if landed.startswith(",") != own.startswith(","):
        return None
    is_import = lines.IMPORT.match(before.rpartition("\n")[2])
    if is_import and landed.startswith(","):
        return ",".join(sorted(_split(landed + own)))
    return "".join(sorted([landed, own]) if is_import else [landed, own])


def _split(text: str) -> list[str]:
    """Split at the commas that lie outside brackets and strings."""
    entries = [""]
    depth = 0
    for token in _TOKEN.findall(text):
        if token in _OPENING:
            depth += 1
        elif token in _CLOSING:
            depth -= 1
        if token == "," and not depth:
            entries.append("")
        else:
            entries[-1] += token
    return entries


def _names(text: str) -> set[str]:
    return lines.names([entry.strip() for entry in _split(text)])
