"""Turns the bytes that a terminal sends into keys, and keys into edits of a line."""

import codecs
import re

from loki.contract.text import plain

_PASTE, _PASTED = "\x1b[200~", "\x1b[201~"
_KEY = re.compile(r"\x1b\[200~.*?\x1b\[201~|\x1b\x1b?[\[O][0-?]*[ -/]*[@-~]|\x1b[^\x1b]|.", re.S)  # Alt sends Esc first
_SPELLINGS = {
    "up": ("\x1b[A", "\x1bOA"),
    "down": ("\x1b[B", "\x1bOB"),
    "right": ("\x1b[C", "\x1bOC"),
    "left": ("\x1b[D", "\x1bOD"),
    "word-right": ("\x1bf", "\x1b[1;3C", "\x1b[1;5C", "\x1b\x1b[C"),
    "word-left": ("\x1bb", "\x1b[1;3D", "\x1b[1;5D", "\x1b\x1b[D"),
    "page-up": ("\x1b[5~",),
    "page-down": ("\x1b[6~",),
    "home": ("\x1b[H", "\x1bOH", "\x1b[1~", "\x1b[7~", "\x01"),
    "end": ("\x1b[F", "\x1bOF", "\x1b[4~", "\x1b[8~", "\x05"),
    "escape": ("\x1b", "\x03"),
    "new-line": ("\x1b\r", "\x1b\n"),
    "enter": ("\r", "\n"),
    "backspace": ("\x7f", "\b"),
    "delete": ("\x1b[3~",),
    "erase": ("\x15",),
    "erase-rest": ("\x0b",),
    "erase-word": ("\x17", "\x1b\x7f", "\x1b\b"),
    "delete-word": ("\x1bd",),
}
_NAMES = {key: name for name, keys in _SPELLINGS.items() for key in keys}


class Pasted(str):
    """Text, whatever keys it looks like."""


class Keyboard:
    def __init__(self) -> None:
        self._unread, self._decoder = "", codecs.getincrementaldecoder("utf-8")("replace")

    def keys(self, data: bytes) -> list[str]:
        """Characters, and the names of other keys. A paste comes once it is whole."""
        self._unread += self._decoder.decode(data)
        if self._unread.rfind(_PASTE) > self._unread.rfind(_PASTED):
            return []
        keys, self._unread = _KEY.findall(self._unread), ""
        return [
            Pasted(re.sub(r"\r\n?", "\n", key[len(_PASTE) : -len(_PASTED)]))
            if key.startswith(_PASTE)
            else _NAMES.get(key, key)
            for key in keys
        ]


def edit(before: str, after: str, key: str) -> tuple[str, str]:
    """A line of text on both sides of its cursor, after a key. One that means nothing here changes nothing."""
    if isinstance(key, Pasted) or len(key) == 1:
        return before + plain(key), after
    left = len(before.rstrip()) - len("".join(before.rsplit(maxsplit=1)[-1:]))
    right = len(after) - len(after.lstrip()) + len("".join(after.split(maxsplit=1)[:1]))
    return {
        "left": (before[:-1], before[-1:] + after),
        "right": (before + after[:1], after[1:]),
        "word-left": (before[:left], before[left:] + after),
        "word-right": (before + after[:right], after[right:]),
        "home": ("", before + after),
        "end": (before + after, ""),
        "backspace": (before[:-1], after),
        "delete": (before, after[1:]),
        "erase": ("", after),
        "erase-rest": (before, ""),
        "erase-word": (before[:left], after),
        "delete-word": (before, after[right:]),
        "new-line": (before + "\n", after),
    }.get(key, (before, after))
