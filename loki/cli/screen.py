"""The terminal while the live view has it: a screen of its own, keys one by one, and everything put back after."""

import codecs
import os
import re
import select
import signal
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from loki.cli import output

_TAKE = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h"  # own screen, no cursor, no wrapping, pastes in brackets
_GIVE_BACK = "\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"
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


class Screen:
    def __init__(self) -> None:
        self.has_keys = sys.stdin.isatty()
        self._modes = termios.tcgetattr(sys.stdin) if self.has_keys else None
        self._drawn: list[str] = []
        self._unread, self._decoder = "", codecs.getincrementaldecoder("utf-8")("replace")
        self._bell, self._rope = os.pipe()  # never closed: a thread may ring after the view has gone
        os.set_blocking(self._rope, False)

    @contextmanager
    def taken(self) -> Iterator[None]:
        with ExitStack() as undo:
            for number, handler in ((signal.SIGWINCH, self._resized), (signal.SIGTSTP, self._suspend)):
                undo.callback(signal.signal, number, signal.signal(number, handler))
            undo.callback(signal.signal, signal.SIGQUIT, signal.signal(signal.SIGQUIT, output.hang_up))
            undo.callback(self._give_back)
            self._take()
            yield

    def size(self) -> tuple[int, int]:
        try:
            columns, lines = os.get_terminal_size(sys.stdout.fileno())
        except OSError:
            output.hang_up()
        return columns or 80, lines or 24

    def draw(self, lines: list[str]) -> None:
        """Only the lines that differ are written, all in one write, so nothing flickers."""
        before, self._drawn = self._drawn, lines
        changed = (number for number, each in enumerate(lines) if before[number : number + 1] != [each])
        text = "".join(f"\x1b[{number + 1}H{lines[number]}\x1b[K" for number in changed)
        if text and not output.write(text):
            output.hang_up()

    def wake(self) -> None:
        """Ends a wait in `keys`. Any thread may call it."""
        with suppress(BlockingIOError):
            os.write(self._rope, b".")

    def keys(self, timeout: float) -> list[str]:
        ready = select.select([self._bell, *[sys.stdin.fileno()] * self.has_keys], [], [], timeout)[0]
        if self._bell in ready:
            os.read(self._bell, 4096)
        if sys.stdin.fileno() not in ready:
            return []
        data = b""
        with suppress(OSError):
            data = os.read(sys.stdin.fileno(), 4096)
        if not data:
            output.hang_up()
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

    def _take(self) -> None:
        if self._modes:
            tty.setcbreak(sys.stdin)
        _switch(_TAKE)
        self._resized()

    def _give_back(self) -> None:
        if self._modes:
            with suppress(termios.error):  # the terminal has gone
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, self._modes)
        _switch(_GIVE_BACK)

    def _resized(self, *_: object) -> None:
        self._drawn = []
        self.wake()

    def _suspend(self, *_: object) -> None:
        self._give_back()
        os.kill(os.getpid(), signal.SIGSTOP)
        self._take()


def _switch(codes: str) -> None:
    """Not through `sys.stdout`, which a signal may have interrupted."""
    with suppress(OSError):
        os.write(sys.stdout.fileno(), codes.encode())
