"""Turns Ctrl-C and SIGTERM each into one `KeyboardInterrupt`, whatever code they happen to land in."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_DEAF_SECONDS = 2
_REPEAT_AFTER_SECONDS = 0.05
_raised_at: list[float] = []


def listen() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as it is under a shell's `&`
            signal.signal(number, _interrupt)
    sys.unraisablehook = _repeat_if_dropped


@contextmanager
def handled(number: signal.Signals, handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Give a signal another handler for a while."""
    earlier = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, earlier)


@contextmanager
def unwrapped() -> Iterator[None]:
    """Raise `KeyboardInterrupt` again if a library, as pydantic does, has turned it into an error of its own."""
    earlier = len(_raised_at)
    try:
        yield
    except Exception:
        if len(_raised_at) > earlier:
            raise KeyboardInterrupt from None
        raise


@contextmanager
def postponed(patience: int) -> Iterator[None]:
    """Hold back an interrupt or a hang-up until the block ends. An interrupt waits for `patience` seconds at most."""
    held: list[int] = []

    def hold(number: int, _: FrameType | None) -> None:
        held.append(number)
        if number != signal.SIGHUP:
            signal.alarm(patience)

    try:
        with ExitStack() as stack:
            for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                stack.enter_context(handled(each, hold))
            stack.enter_context(handled(signal.SIGALRM, signal.default_int_handler))
            stack.callback(signal.alarm, 0)
            yield
    finally:
        for number in sorted(held, reverse=True):  # a wish to stop goes before a hang-up
            signal.raise_signal(number)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Raise, unless this has just done so: `timeout` and `uv run` pass one signal on twice."""
    if not _raised_at or time.monotonic() >= _raised_at[-1] + _DEAF_SECONDS:
        _raised_at.append(time.monotonic())
        raise KeyboardInterrupt


def _repeat_if_dropped(unraisable: sys.UnraisableHookArgs) -> None:
    """Send an interrupt again that landed in a finalizer, where Python drops it. Each import runs a finalizer."""
    if unraisable.exc_type is KeyboardInterrupt and _raised_at:
        threading.Timer(_REPEAT_AFTER_SECONDS, signal.pthread_kill, (threading.get_ident(), signal.SIGTERM)).start()
        _raised_at.pop()
    else:
        sys.__unraisablehook__(unraisable)
