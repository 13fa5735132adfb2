"""Which session a command means when it names none.

The candidates are the sessions *in play*: the latest, and each that has run beside it, until it is merged.
"""

from collections.abc import Callable
from contextlib import suppress

from loki.contract.errors import ErrorCode, LokiError
from loki.contract.session import Session
from loki.contract.status import SessionStatus
from loki.contract.text import some
from loki.core import public, reviewing
from loki.core.life import Ended
from loki.core.state import State
from loki.sessions.reading import is_in_checkout, read
from loki.store import lock
from loki.store.home import RepoSessions, SessionFiles

Fits = Callable[[SessionStatus], bool]

_LOOK_BACK = 10
"""How many sessions are searched for a name that none in play has."""


def any_status(status: SessionStatus) -> bool:
    return True


def is_live(status: SessionStatus) -> bool:
    return not status.ended


def has_ended(status: SessionStatus) -> bool:
    return status.ended


def has_stopped(status: SessionStatus) -> bool:
    return status is SessionStatus.STOPPED


def is_unfinished(status: SessionStatus) -> bool:
    return status is not SessionStatus.COMPLETED


class WhichSession(LokiError):
    """A command could mean several sessions. A front that has a person at hand may ask."""

    def __init__(self, choices: list[Session]) -> None:
        described = [f"{each.id} ({each.status})" for each in choices]
        cause = f"This could mean any of {len(choices)} sessions: {some(described)}."
        super().__init__(ErrorCode.VALIDATION_ERROR, cause, "Name one with `-s ID`; `loki status` shows them.")
        self.choices = choices


def in_play(sessions: RepoSessions) -> list[SessionFiles]:
    """Return at least one session, the latest first. Where none has run beside another, no state is read."""
    found = sessions.sessions()
    latest = found[0] if found else sessions.find(None)
    since = sessions.latest_began()
    beside = [files for files in found[1:] if _has_run_since(files, since)]
    if not beside:
        return [latest]
    return [files for files in (latest, *beside) if not _is_merged(files)] or [latest]


def having(sessions: RepoSessions, name: str | None) -> list[SessionFiles]:
    """Return the sessions in play that have a task or a requirement of that name, or all of them if none has."""
    candidates = in_play(sessions)
    if name is None:
        return candidates
    if found := [files for files in candidates if _has(files, name)]:
        return found
    for files in sessions.sessions()[:_LOOK_BACK]:
        if files not in candidates and _has(files, name):
            cause = f"Session {candidates[0].id} has no `{name}`, but the earlier session {files.id} has."
            raise LokiError(ErrorCode.TASK_NOT_FOUND, cause, f"Add `-s {files.id}` if you mean that one.")
    return candidates


def the_one(sessions: RepoSessions, fits: Fits, name: str | None = None) -> SessionFiles:
    """Return the only session in play that a command can apply to, or raise `WhichSession`."""
    candidates = having(sessions, name)
    if len(candidates) == 1:
        return candidates[0]
    described = {files: public.session(read(files)) for files in candidates}
    fitting = [files for files in candidates if fits(described[files].status)] or candidates
    if len(fitting) == 1:
        return fitting[0]
    raise WhichSession([described[files] for files in fitting])


def _has(files: SessionFiles, name: str) -> bool:
    with suppress(LokiError):
        state = read(files)
        return not state.plan.only and (name in state.tasks or reviewing.find(state, name) is not None)
    return False


def _has_run_since(files: SessionFiles, since: float) -> bool:
    with suppress(LokiError, FileNotFoundError):  # one that cannot be read, or has just gone, is in nobody's way
        if not lock.is_held(files.lock) and files.state.stat().st_mtime < since:
            return False
        state = read(files)
        return not state.plan.only and not _ended_before(state, since)
    return False


def _ended_before(state: State, moment: float) -> bool:
    return isinstance(state.life, Ended) and state.life.at.timestamp() < moment


def _is_merged(files: SessionFiles) -> bool:
    with suppress(LokiError):
        state = read(files)
        return state.status is SessionStatus.COMPLETED and is_in_checkout(state)
    return False
