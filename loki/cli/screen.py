"""The terminal while the live view has it: Rich's live screen, keys one by one, and everything put back after."""

import io
import os
import select
import signal
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.segment import SegmentLines

from loki.cli import output
from loki.cli.keyboard import Keyboard
from loki.views.layout import Row

# Rich has no switch for these. Without wrapping, a character that the terminal draws wider than Rich expects,
# or a picture that a resize has overtaken, cannot push the others out of place.
_TAKE = "\x1b[?7l\x1b[?2004h"  # no wrapping; pastes in brackets
_GIVE_BACK = "\x1b[?2004l\x1b[?7h\x1b[H\x1b[J"  # erased, or tmux spills it into the scrollback of a widened window
_ESCAPE_PATIENCE = 0.05


class _Stdout(io.StringIO):
    """Through `output`, for which a terminal that has gone is routine."""

    def write(self, text: str) -> int:
        output.write(text)
        return len(text)


class Screen:
    def __init__(self) -> None:
        self.has_keys = sys.stdin.isatty()
        self._modes = termios.tcgetattr(sys.stdin) if self.has_keys else None
        self._console = Console(
            file=_Stdout(),
            force_terminal=True,
            force_interactive=True,
            color_system="standard" if output.is_coloured() else None,
        )
        self._live = Live(
            console=self._console, screen=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )
        self._drawn: list[Row] = []
        self._keyboard, self._suspending = Keyboard(), False
        self._bell, self._rope = os.pipe()  # never closed: a thread may ring after the view has gone
        os.set_blocking(self._rope, False)

    @contextmanager
    def taken(self) -> Iterator[None]:
        with ExitStack() as undo:
            for number, handler in ((signal.SIGWINCH, self._resized), (signal.SIGTSTP, self._ask_to_suspend)):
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
        self._console.size = size = columns or 80, lines or 24
        return size

    def draw(self, rows: list[Row]) -> None:
        """Over the last picture and in one write, so nothing flickers."""
        if rows != self._drawn:
            self._drawn = rows
            self._live.update(SegmentLines(rows, new_lines=True), refresh=True)

    def wake(self) -> None:
        """Ends a wait in `keys`. Any thread may call it."""
        with suppress(BlockingIOError):
            os.write(self._rope, b".")

    def take_ctrl_c(self, taken: bool) -> None:
        """While it is taken, it is a key like any other."""
        if self._modes:
            with suppress(termios.error, OSError):  # the terminal has gone
                modes, off = termios.tcgetattr(sys.stdin), os.fpathconf(sys.stdin.fileno(), "PC_VDISABLE")
                modes[tty.CC][termios.VINTR] = off if taken else self._modes[tty.CC][termios.VINTR]
                termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)

    def keys(self, timeout: float) -> list[str]:
        ready = select.select([self._bell, *[sys.stdin.fileno()] * self.has_keys], [], [], timeout)[0]
        if self._bell in ready:
            os.read(self._bell, 4096)
        if self._suspending:
            self._suspend()
            return []
        if sys.stdin.fileno() not in ready:
            return []
        data = b""
        with suppress(OSError):
            data = os.read(sys.stdin.fileno(), 4096)
            if data.endswith(b"\x1b") and select.select([sys.stdin], [], [], _ESCAPE_PATIENCE)[0]:
                data += os.read(sys.stdin.fileno(), 4096)  # a key that a slow line has split
        if not data:
            output.hang_up()
        return self._keyboard.keys(data)

    def _take(self) -> None:
        if self._modes:
            tty.setcbreak(sys.stdin)
        self._live.start()
        output.write(_TAKE)
        self._resized()

    def _give_back(self) -> None:
        if self._modes:
            with suppress(termios.error):  # the terminal has gone
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, self._modes)
        output.write(_GIVE_BACK)
        self._live.stop()

    def _resized(self, *_: object) -> None:
        self._drawn = []
        self.wake()

    def _ask_to_suspend(self, *_: object) -> None:
        """Not done here, since the signal may have interrupted a picture."""
        self._suspending = True
        self.wake()

    def _suspend(self) -> None:
        self._suspending = False
        self._give_back()
        os.kill(os.getpid(), signal.SIGSTOP)
        self._take()
