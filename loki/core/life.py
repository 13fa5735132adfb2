"""The states of a session, and the reasons for which a run ends."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal

from loki.contract.errors import Exit
from loki.contract.status import SessionStatus

RESUME = "Run `loki resume` to go on."


class Cause(StrEnum):
    DONE = "done"
    FAILED = "failed"
    TASKS_FAILED = "tasks-failed"
    DIED = "died"
    BUG = "bug"
    BAD_INPUT = "bad-input"
    CONFLICT = "conflict"
    PROVIDER = "provider"
    LIMIT = "limit"
    QUESTION = "question"
    PLANNER_ASKS = "planner-asks"
    UNVERIFIED = "unverified"
    APPROVAL = "approval"
    USER = "user"


EXITS = {
    Cause.DONE: Exit.DONE,
    Cause.FAILED: Exit.FAILED,
    Cause.TASKS_FAILED: Exit.FAILED,
    Cause.DIED: Exit.FAILED,
    Cause.BUG: Exit.BUG,
    Cause.BAD_INPUT: Exit.USAGE,
    Cause.CONFLICT: Exit.STATE,
    Cause.PROVIDER: Exit.PROVIDER,
    Cause.LIMIT: Exit.LIMIT,
    Cause.QUESTION: Exit.QUESTION,
    Cause.PLANNER_ASKS: Exit.QUESTION,
    Cause.UNVERIFIED: Exit.QUESTION,
    Cause.APPROVAL: Exit.QUESTION,
    Cause.USER: Exit.USER,
}


def cause_of(exit_code: Exit) -> Cause:
    """The most general cause that has this exit code."""
    return next(cause for cause, code in EXITS.items() if code == exit_code)


@dataclass(frozen=True)
class Ending:
    """Why a run ends. Only `cause` decides anything; the sentences are for the user."""

    cause: Cause
    reason: str | None = None
    advice: str | None = None
    """What to do next. None means that a plain `loki resume` goes on."""

    @property
    def exit_code(self) -> Exit:
        return EXITS[self.cause]

    @property
    def status(self) -> SessionStatus:
        if self.cause is Cause.DONE:
            return SessionStatus.COMPLETED
        if self.exit_code in (Exit.FAILED, Exit.BUG):
            return SessionStatus.FAILED
        return SessionStatus.STOPPED


@dataclass(frozen=True)
class Starting:
    """A supervisor has the lock, and takes in its order."""

    tag: Literal["starting"] = "starting"


@dataclass(frozen=True)
class Active:
    """The session runs."""

    waits_for: str | None = None
    """What holds all agents up, such as a rate limit."""
    tag: Literal["active"] = "active"


@dataclass(frozen=True)
class Paused:
    """No task starts."""

    frozen: bool
    """Every process is frozen. Otherwise the running tasks go on until they land."""
    tag: Literal["paused"] = "paused"


@dataclass(frozen=True)
class Stopping:
    """The run's processes are being ended."""

    tag: Literal["stopping"] = "stopping"


@dataclass(frozen=True)
class Ended:
    """No supervisor has the session."""

    at: datetime
    ending: Ending
    tag: Literal["ended"] = "ended"


Life = Starting | Active | Paused | Stopping | Ended

SESSION_MOVES: dict[type[Life], tuple[type[Life], ...]] = {
    Starting: (Active, Stopping, Ended),
    Active: (Paused, Stopping, Ended),
    Paused: (Active, Stopping, Ended),
    Stopping: (Ended,),
    Ended: (Starting,),
}

_STATUSES = {
    Starting: SessionStatus.STARTING,
    Active: SessionStatus.RUNNING,
    Paused: SessionStatus.PAUSED,
    Stopping: SessionStatus.STOPPING,
}


def status_of(life: Life) -> SessionStatus:
    if isinstance(life, Ended):
        return life.ending.status
    return _STATUSES[type(life)]
