"""The terminal while the live view has it: Rich's live screen, keys one by one, and everything put back after."""

import io
import os
import select
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.segment import SegmentLines

from loki.cli import interrupts, output
from loki.cli.live.keyboard import ESCAPE_PATIENCE, Key, Keyboard
from loki.views.layout import Row

# Rich has no switch for these modes. Each pair turns one on and off.
_MODES = (
    # No wrapping. A character that the terminal draws wider than Rich expects, or a picture that a resize has
    # overtaken, then cannot push the others out of place.
    ("\x1b[?7l", "\x1b[?7h"),
    ("\x1b[?2004h", "\x1b[?2004l"),  # pastes come in brackets
    ("\x1b[22;0t", "\x1b[23;0t"),  # the title is saved, and put back
)
_ERASE = "\x1b[H\x1b[J"  # or tmux spills the last picture into the scrollback of a window that is widened


class _Stdout(io.StringIO):
    """Sends Rich's text through `output`, for which a terminal that has gone is routine."""

    def write(self, text: str) -> int:
        output.write(text)
        return len(text)


class Screen:
    def __init__(self) -> None:
        self._keyboard = Keyboard() if sys.stdin.isatty() else None
        self._console = Console(
            file=_Stdout(),
            force_terminal=True,
            force_interactive=True,
            color_system="standard" if output.is_coloured() else None,
        )
        self._live = Live(
            console=self._console, screen=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )
        self._give_back = ExitStack()
        self._drawn: list[Row] = []
        self._title = ""
        self._wake_reader, self._wake_writer = os.pipe()  # never closed: a thread may write after the view has gone
        os.set_blocking(self._wake_writer, False)

    @property
    def has_keys(self) -> bool:
        return self._keyboard is not None

    @contextmanager
    def taken(self, on_suspend: Callable[[], None]) -> Iterator[None]:
        """Own the terminal. `on_suspend` is called from a signal handler, so it must not draw."""
        with (
            interrupts.handled(signal.SIGWINCH, lambda *_: self._redraw()),
            interrupts.handled(signal.SIGTSTP, lambda *_: on_suspend()),
            interrupts.handled(signal.SIGQUIT, output.hang_up),
            self._give_back,
        ):
            self._take()
            yield

    @contextmanager
    def released(self) -> Iterator[None]:
        """Hand the terminal back as it was, to the shell or to another program, and take it again afterwards."""
        self._give_back.close()
        try:
            yield
        finally:
            self._take()

    def size(self) -> tuple[int, int]:
        """Return the window's width and height."""
        try:
            found = os.get_terminal_size(sys.stdout.fileno())
        except OSError:
            output.hang_up()
        size = (found.columns or 80, found.lines or 24)
        self._console.size = size
        return size

    def draw(self, rows: list[Row], title: str) -> None:
        """Draw over the last picture in one write, so that nothing flickers."""
        if title != self._title:
            self._title = title
            self._console.set_window_title(title)
        if rows != self._drawn:
            self._drawn = rows
            self._live.update(SegmentLines(rows, new_lines=True), refresh=True)

    def ring(self) -> None:
        self._console.bell()

    def wake(self) -> None:
        """End a wait in `keys`. Any thread or signal handler may call it."""
        with suppress(BlockingIOError):
            os.write(self._wake_writer, b".")

    def keys(self, timeout: float) -> list[Key]:
        """Wait for keys, for `wake`, or until the timeout."""
        keyboard = self._keyboard
        watched = [self._wake_reader]
        if keyboard:
            watched.append(keyboard.fileno())
            if keyboard.may_hold_escape:
                timeout = ESCAPE_PATIENCE
        ready, _, _ = select.select(watched, [], [], timeout)
        if self._wake_reader in ready:
            os.read(self._wake_reader, 4096)
        if keyboard and keyboard.fileno() in ready:
            return keyboard.read()
        if keyboard and not ready:
            return keyboard.flush()
        return []

    def _take(self) -> None:
        if self._keyboard:
            self._give_back.enter_context(self._keyboard.raw())
        self._give_back.callback(self._live.stop)
        self._live.start()
        self._give_back.callback(output.write, _ERASE)
        for on, off in _MODES:
            self._give_back.callback(output.write, off)
            output.write(on)
        self._title = ""
        self._redraw()

    def _redraw(self) -> None:
        self._drawn = []
        self.wake()
