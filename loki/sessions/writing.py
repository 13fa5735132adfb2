"""Gives the holder of a session's lock its ledger."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loki.contract.errors import LokiError
from loki.core.commands.session import RunDied
from loki.core.state import State
from loki.store import lock, state_file
from loki.store.failures import as_user_error
from loki.store.home import RepoSessions, SessionFiles
from loki.store.ledger import Ledger


def reopen(files: SessionFiles) -> Ledger:
    """If the last supervisor died, whatever it left running is ended first."""
    state = state_file.load(files.state)
    if state.status.ended:
        return Ledger(files, state)
    _end_processes_of(state)
    return Ledger(files, state, first=RunDied(lock.last_word(files.lock)))


def end_leftovers(sessions: RepoSessions) -> None:
    """End what is still running of the repository's sessions that have died. Only those leave their socket behind."""
    for files in sessions.sessions():
        if not files.socket.exists():
            continue
        with suppress(LokiError):  # a state that cannot be read does not stand in the way of another session
            state = state_file.load(files.state)
            if not state.status.ended and not lock.is_held(files.lock):
                _end_processes_of(state)


def _end_processes_of(state: State) -> None:
    from loki.sandbox import guard, owner  # psutil is slow to load, and only a crash needs it

    owner.end_now(f"{state.run.marker}:")
    shutil.rmtree(guard.temp_folder(state.run.marker), ignore_errors=True)


def apply_to_ended(files: SessionFiles, command: object) -> str:
    """Change a session that no supervisor can have now. Another command may have its lock for a moment."""
    with lock.turn(files.lock):
        ledger = reopen(files)
        reply = ledger.apply(command)
        ledger.save()
    return reply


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
