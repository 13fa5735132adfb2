"""Ctrl-C and SIGTERM: each becomes one `KeyboardInterrupt`, whatever code it happens to land in."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_DEAF_SECONDS = 2
_raised_at: list[float] = []


def listen() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under a shell's `&`
            signal.signal(number, _interrupt)
    sys.unraisablehook = _repeat_if_dropped


@contextmanager
def unwrapped() -> Iterator[None]:
    """pydantic, for one, turns an interrupt into an error of its own."""
    earlier = len(_raised_at)
    try:
        yield
    except Exception:
        if len(_raised_at) > earlier:
            raise KeyboardInterrupt from None
        raise


def _interrupt(*_: object) -> None:
    """`timeout` and `uv run` pass one signal on twice. The second must not cut short what the first has set off."""
    if not _raised_at or time.monotonic() >= _raised_at[-1] + _DEAF_SECONDS:
        _raised_at.append(time.monotonic())
        raise KeyboardInterrupt


def _repeat_if_dropped(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised in a finalizer, and each import runs one."""
    if unraisable.exc_type is KeyboardInterrupt and _raised_at:
        threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGTERM)).start()
        _raised_at.pop()
    else:
        sys.__unraisablehook__(unraisable)
