"""Turns the bytes that a terminal sends into keys."""

import codecs
import re

_PASTE, _PASTED = "\x1b[200~", "\x1b[201~"
_KEY = re.compile(r"\x1b\[200~.*?\x1b\[201~|\x1b[\[O][0-?]*[ -/]*[@-~]|.", re.S)
_SPELLINGS = {
    "up": ("\x1b[A", "\x1bOA"),
    "down": ("\x1b[B", "\x1bOB"),
    "right": ("\x1b[C", "\x1bOC"),
    "left": ("\x1b[D", "\x1bOD"),
    "home": ("\x1b[H", "\x1bOH", "\x1b[1~", "\x1b[7~", "\x01"),
    "end": ("\x1b[F", "\x1bOF", "\x1b[4~", "\x1b[8~", "\x05"),
    "escape": ("\x1b",),
    "enter": ("\r", "\n"),
    "backspace": ("\x7f", "\b"),
    "delete": ("\x1b[3~",),
    "erase": ("\x15",),
    "erase-word": ("\x17",),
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
