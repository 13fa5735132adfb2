"""Watches a session from outside, without polling its supervisor."""

import select
import time
from collections.abc import Iterator

from loki.contract.base import now
from loki.contract.session import Overview
from loki.core import public
from loki.sessions.reading import read
from loki.store import channel, lock
from loki.store.home import SessionFiles


def beats(files: SessionFiles, interval: float | None) -> Iterator[bool]:
    """Yields True at once and after each interval while the session lives, and False the moment it has ended."""
    milliseconds = interval and interval * 1000
    while lock.is_held(files.lock):
        yield True
        connection = channel.connect(files.socket)
        if not connection:  # it is starting or ending
            time.sleep(0.01)
            continue
        with connection:
            closed = select.poll()
            closed.register(connection, select.POLLIN)
            while not closed.poll(milliseconds):
                yield True
    yield False


def await_end(files: SessionFiles) -> None:
    for _ in beats(files, None):
        pass


def watch(files: SessionFiles, interval: float) -> Iterator[Overview]:
    """The same object comes again while nothing has changed."""
    seen = None
    latest = None
    for alive in beats(files, interval):
        found = files.state.stat()
        stamp = (found.st_ino, found.st_mtime_ns, found.st_size, alive)
        if stamp != seen or not latest:
            seen = stamp
            latest = public.overview(read(files), now())
        yield latest
