"""Reads keys from the terminal, through prompt_toolkit."""

import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from prompt_toolkit.input import create_input
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from loki.cli import output

ESCAPE_PATIENCE = 0.05
"""The seconds after which an Esc is that key itself, and not the start of another."""


class Key(NamedTuple):
    name: str
    """A character, a member of prompt_toolkit's `Keys`, or what `alt` makes of either."""
    text: str = ""
    """What the key types: its character, or a whole paste."""


def alt(name: str) -> str:
    """Return the name of a key that is pressed with Alt."""
    return "alt-" + name


class Keyboard:
    def __init__(self) -> None:
        self._input = create_input(sys.stdin)
        self.may_hold_escape = False

    def fileno(self) -> int:
        return self._input.fileno()

    @contextmanager
    def raw(self) -> Iterator[None]:
        """Take every key as it is pressed, Ctrl-C and Ctrl-Z too. Keys left unread do not reach the shell."""
        with self._input.raw_mode():
            try:
                yield
            finally:
                with suppress(termios.error):  # the terminal has gone
                    termios.tcflush(self.fileno(), termios.TCIFLUSH)

    def read(self) -> list[Key]:
        """Return the keys that have arrived. An Esc at their end is held back until `flush`."""
        presses = self._input.read_keys()
        if self._input.closed:
            output.hang_up()
        self.may_hold_escape = True
        return _keys(presses)

    def flush(self) -> list[Key]:
        self.may_hold_escape = False
        return _keys(self._input.flush_keys())


def _keys(presses: list[KeyPress]) -> list[Key]:
    """Join each Esc to the key that came with it, since that is how terminals send Alt."""
    keys: list[Key] = []
    for press in presses:
        follows_escape = bool(keys) and keys[-1].name == Keys.Escape
        if press.key == Keys.BracketedPaste:
            keys.append(Key(press.key, press.data.replace("\r\n", "\n").replace("\r", "\n")))
        elif follows_escape and press.key == "[":
            return keys[:-1]  # prompt_toolkit does not know this sequence, and its letters must not act as keys
        elif follows_escape and press.key != Keys.Escape:
            keys[-1] = Key(alt(press.key))
        elif isinstance(press.key, Keys):
            keys.append(Key(press.key))
        else:
            keys.append(Key(press.key, press.key))
    return keys
