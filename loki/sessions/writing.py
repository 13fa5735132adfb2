"""Gives the holder of a session's lock its ledger."""

from collections.abc import Iterator
from contextlib import contextmanager

from loki.core.commands.session import RunDied
from loki.store import lock, state_file
from loki.store.failures import as_user_error
from loki.store.home import SessionFiles
from loki.store.ledger import Ledger


def reopen(files: SessionFiles) -> Ledger:
    """If the last supervisor died, whatever it left running is ended first."""
    state = state_file.load(files.state)
    if state.status.ended:
        return Ledger(files, state)
    from loki.sandbox import owner  # psutil is slow to load, and only a crash needs it

    owner.end_now(f"{state.run.marker}:")
    return Ledger(files, state, first=RunDied(lock.last_word(files.lock)))


@contextmanager
def taken_over(files: SessionFiles) -> Iterator[Ledger | None]:
    """The ledger of a session that has no supervisor, saved afterwards. None if its lock is held."""
    held = lock.acquire(files.lock)
    if not held:
        yield None
        return
    with held:
        try:
            ledger = reopen(files)
            yield ledger
            ledger.save()
        except OSError as error:
            raise as_user_error(error) from error
