"""A task: what it asks for, and the state that it is in."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from loki.contract.session import Attempt, Span, Usage
from loki.contract.status import Provider, TaskStatus
from loki.contract.text import clip
from loki.core.incoming import Feedback, Sync
from loki.core.progress import Progress

_FIRST_HAND_OVER_CHARS = 1500
_LATER_HAND_OVER_CHARS = 800


@dataclass(frozen=True)
class Waiting:
    """A task that it depends on is still open."""

    status: ClassVar = TaskStatus.PENDING
    tag: Literal["waiting"] = "waiting"


@dataclass(frozen=True)
class Queued:
    """The task is ready, and waits for a worker."""

    status: ClassVar = TaskStatus.QUEUED
    tag: Literal["queued"] = "queued"


@dataclass(frozen=True)
class Running:
    """A worker has the task: its agent is at work, or its checks run."""

    status: ClassVar = TaskStatus.RUNNING
    activity: str | None
    tag: Literal["running"] = "running"


@dataclass(frozen=True)
class Asking:
    """The task waits for the user's answer."""

    status: ClassVar = TaskStatus.PENDING
    question: str
    about_check: bool = False
    """Replacing the task's check answers the question too."""
    tag: Literal["asking"] = "asking"


@dataclass(frozen=True)
class Held:
    """The task wrote tests first. Its work is done and red, and lands with a later task."""

    status: ClassVar = TaskStatus.PENDING
    carrier: str | None
    """The task that has taken the work over, once one has."""
    tag: Literal["held"] = "held"


@dataclass(frozen=True)
class Landed:
    """The task's commit is on the branch."""

    status: ClassVar = TaskStatus.COMPLETED
    at: datetime
    commit: str
    tested: bool = False
    """Its own check has passed on a whole result, which a follow-up may then change at will."""
    overtaken: bool = False
    """Work that the user asked for afterwards has landed, and may rightly have changed what its own check expects."""
    tag: Literal["landed"] = "landed"


@dataclass(frozen=True)
class Mending:
    """The task cannot go on as it is, and waits for the planner to look at it."""

    status: ClassVar = TaskStatus.PENDING
    error: str
    tag: Literal["mending"] = "mending"


@dataclass(frozen=True)
class Failed:
    """The task has no attempt left."""

    status: ClassVar = TaskStatus.FAILED
    at: datetime
    error: str
    tag: Literal["failed"] = "failed"


@dataclass(frozen=True)
class Blocked:
    """A task that it depends on, directly or not, has failed."""

    status: ClassVar = TaskStatus.SKIPPED
    at: datetime
    by: str
    tag: Literal["blocked"] = "blocked"


class SkipReason(StrEnum):
    USER = "user"
    DROPPED = "dropped"
    SPLIT = "split"
    NOT_NEEDED = "not-needed"
    SUPERSEDED = "superseded"
    REJECTED = "rejected"


@dataclass(frozen=True)
class Skipped:
    """The task will not land, and what depends on it goes on."""

    status: ClassVar = TaskStatus.SKIPPED
    at: datetime
    reason: SkipReason
    words: str = ""
    """What an agent said about it."""
    tag: Literal["skipped"] = "skipped"


TaskState = Waiting | Queued | Running | Asking | Held | Mending | Landed | Failed | Blocked | Skipped

# Any task may turn out to have landed: after a crash, the branch is the truth.
TASK_MOVES: dict[type[TaskState], tuple[type[TaskState], ...]] = {
    Waiting: (Queued, Blocked, Skipped, Landed),
    Queued: (Running, Waiting, Blocked, Skipped, Landed),
    Running: (Landed, Failed, Asking, Held, Mending, Skipped, Waiting),
    Asking: (Waiting, Skipped, Landed),
    Held: (Landed, Waiting, Skipped),
    Mending: (Waiting, Failed, Skipped, Landed),
    Failed: (Waiting, Skipped, Landed),
    Blocked: (Waiting, Skipped, Landed),
    Skipped: (Waiting, Landed),
    Landed: (Waiting,),
}


class Author(StrEnum):
    USER = "user"
    PLANNER = "planner"
    REVIEWER = "reviewer"


class Origin(StrEnum):
    SPEC = "spec"
    REQUEST = "request"
    REPAIR = "repair"
    REVIEW = "review"
    NOTE = "note"
    MEND = "mend"
    SYNC = "sync"
    UNDO = "undo"
    FEEDBACK = "feedback"


@dataclass(frozen=True)
class TaskRecord:
    id: str
    title: str
    created_at: datetime
    description: str = ""
    depends_on: tuple[str, ...] = ()
    priority: int = 0
    estimate: float | None = None
    files: tuple[str, ...] = ()
    """The paths that it is expected to touch."""
    check: str | None = None
    check_by: Author = Author.USER
    check_passed_before: bool | None = None
    """Whether its own check passed before the work, and so proves nothing. None until that has been tried."""
    written_by: Author = Author.USER
    since: str | None = None
    """The commit before the work that it is part of, if that is not the session's base."""
    provider: Provider | None = None
    model: str | None = None
    lands_with_next: bool = False
    origin: Origin = Origin.SPEC
    repairs: str | None = None
    """For a repair: the command that it is to make pass."""
    sync: Sync | None = None
    feedback: Feedback | None = None
    undoes: tuple[str, ...] = ()
    """For an undo: the tasks whose commit it takes out."""
    undone_by: str | None = None
    archived: bool = False
    """The task belongs to a result that was merged, or to a spec that has been replaced."""

    state: Annotated[TaskState, Field(discriminator="tag")] = Waiting()
    progress: Progress = field(default_factory=Progress)

    started_at: datetime | None = None
    agent: Provider | None = None
    """The provider that last worked on it."""
    hand_overs: tuple[str, ...] = ()
    """What its agent has left for those who come after it, turn by turn."""
    last_words: str | None = None
    flags: tuple[str, ...] = ()
    """How its change weakens what checks it. Each reads on from "It"."""
    usage: Usage = field(default_factory=Usage)
    attempts: tuple[Attempt, ...] = ()
    spans: tuple[Span, ...] = ()

    @property
    def status(self) -> TaskStatus:
        status: TaskStatus = self.state.status
        return status

    @property
    def is_open(self) -> bool:
        return self.status.open

    @property
    def is_settled(self) -> bool:
        """Whether the task has landed, or was skipped for a reason of its own."""
        return isinstance(self.state, Landed | Skipped)

    @property
    def binds(self) -> bool:
        """Whether the result is still held to this task."""
        return not (self.archived or self.undone_by)

    @property
    def attempt_is_open(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].ended_at is None

    @property
    def counted_attempts(self) -> int:
        """The attempts that count toward the limit."""
        return len(self.attempts) - self.progress.free_attempts

    @property
    def is_plain_revert(self) -> bool:
        """Whether this is an undo that has needed no agent so far."""
        return bool(self.undoes) and self.agent is None and not self.progress.turn.feedback

    @property
    def carrier(self) -> str | None:
        return self.state.carrier if isinstance(self.state, Held) else None

    @property
    def joined_to(self) -> str | None:
        """The task whose agent is still to do this one."""
        return self.progress.joined_to if isinstance(self.state, Waiting | Queued | Blocked) else None

    def joined(self, task_id: str | None) -> TaskRecord:
        return replace(self, progress=replace(self.progress, joined_to=task_id))

    @property
    def commit_body(self) -> str:
        """The first hand-over tells of the work. Later ones mostly tell of a fix, and get less room."""
        first = clip("".join(self.hand_overs[:1]), _FIRST_HAND_OVER_CHARS)
        later = clip("\n\n".join(self.hand_overs[1:]), _LATER_HAND_OVER_CHARS)
        return f"{first}\n\n{later}".strip()

    def was_skipped(self, reason: SkipReason) -> bool:
        return isinstance(self.state, Skipped) and self.state.reason is reason
