"""Statuses, and the tables of the moves between them."""

from enum import StrEnum
from typing import TypeVar


class Provider(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    GEMINI = "gemini"
    CUSTOM = "custom"


class Role(StrEnum):
    PLANNER = "planner"
    WORKER = "worker"
    REVIEWER = "reviewer"
    CHECK = "check"


class Phase(StrEnum):
    BOOTSTRAP = "bootstrap"
    PLANNING = "planning"
    DEVELOPMENT = "development"
    TESTING = "testing"
    DEPLOYMENT = "deployment"
    MONITORING = "monitoring"


class PhaseStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    STOPPED = "stopped"
    NOT_REQUESTED = "not-requested"


class SessionStatus(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    PAUSED = "paused"
    STOPPING = "stopping"
    STOPPED = "stopped"
    FAILED = "failed"
    COMPLETED = "completed"

    @property
    def ended(self) -> bool:
        return self in (SessionStatus.STOPPED, SessionStatus.FAILED, SessionStatus.COMPLETED)


class TaskStatus(StrEnum):
    """`pending` waits for a dependency or an answer; `queued` is ready and waits for a worker."""

    PENDING = "pending"
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    SKIPPED = "skipped"

    @property
    def open(self) -> bool:
        return self in (TaskStatus.PENDING, TaskStatus.QUEUED, TaskStatus.RUNNING)


S, T = SessionStatus, TaskStatus

SESSION_MOVES: dict[SessionStatus, dict[str, SessionStatus]] = {
    S.STARTING: {"run": S.RUNNING, "stop": S.STOPPING, "fail": S.FAILED},
    S.RUNNING: {"pause": S.PAUSED, "stop": S.STOPPING, "fail": S.FAILED, "complete": S.COMPLETED},
    S.PAUSED: {"run": S.RUNNING, "stop": S.STOPPING, "fail": S.FAILED},
    S.STOPPING: {"halt": S.STOPPED, "fail": S.FAILED},
    S.STOPPED: {"reopen": S.STARTING},
    S.FAILED: {"reopen": S.STARTING},
    S.COMPLETED: {"reopen": S.STARTING},
}

TASK_MOVES: dict[TaskStatus, dict[str, TaskStatus]] = {
    T.PENDING: {"queue": T.QUEUED, "skip": T.SKIPPED, "land": T.COMPLETED},
    T.QUEUED: {"start": T.RUNNING, "wait": T.PENDING, "skip": T.SKIPPED, "land": T.COMPLETED},
    T.RUNNING: {"land": T.COMPLETED, "fail": T.FAILED, "skip": T.SKIPPED, "wait": T.PENDING},
    T.FAILED: {"reopen": T.PENDING, "skip": T.SKIPPED},
    T.SKIPPED: {"reopen": T.PENDING},
    T.COMPLETED: {"reopen": T.PENDING},  # its commit was taken off the branch
}

Status = TypeVar("Status", SessionStatus, TaskStatus)


class IllegalMove(Exception):
    """Loki's own mistake: a move that the tables do not have."""


def move(table: dict[Status, dict[str, Status]], status: Status, event: str) -> Status:
    if event not in table[status]:
        raise IllegalMove(f"cannot {event} from {status}")
    return table[status][event]
