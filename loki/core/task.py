"""A task: what it asks for, the state that it is in, and how far its work has come."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from loki.contract.session import Attempt, Span, Usage
from loki.contract.status import Provider, TaskStatus
from loki.contract.text import clip
from loki.core.incoming import Feedback, Sync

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


@dataclass(frozen=True)
class ProviderConversation:
    """An agent's conversation with its provider."""

    provider: Provider | None = None
    id: str | None = None
    briefed: bool = False
    """A whole turn has ended in the conversation, so the agent knows its job."""


@dataclass(frozen=True)
class NeedsTurn:
    """The work needs a turn of its agent."""

    feedback: str | None = None
    interrupted: bool = False
    """The last turn was cut short."""
    conflicted: tuple[str, ...] = ()
    by_hand: bool = False
    """The user, or git for an undo, has taken this turn, so the files go to the checks as they are."""
    tag: Literal["needs-turn"] = "needs-turn"


@dataclass(frozen=True)
class ReadyToLand:
    """The agent has finished. While this tree is still the task's work, it needs no further turn."""

    tree: str
    needs: tuple[str, ...] = ()
    """Work that the agent has found, and that no task covers."""
    dispute: str | None = None
    """Why the agent holds a check to be wrong."""
    tag: Literal["ready-to-land"] = "ready-to-land"


@dataclass(frozen=True)
class Inherited:
    """The held work that a task has taken over."""

    task_ids: tuple[str, ...]
    tree: str


@dataclass(frozen=True)
class LandedWords:
    """What landed work has brought to a conflict in one file, and the task's resolution must keep."""

    path: str
    words: tuple[tuple[str, int], ...]
    """Each word, and how often the task's own version of the file has it."""


class Challenge(StrEnum):
    """A doubt that sends work back once. If the agent keeps the change, the work goes on to the checks."""

    WEAKENED = "weakened"


@dataclass(frozen=True)
class Refusal:
    """What the gate holds against a task's work that only the user can let through."""

    keys: tuple[str, ...]
    summary: str


@dataclass(frozen=True)
class Progress:
    """What is needed to go on with a task's work, in whatever state it is."""

    step: Annotated[NeedsTurn | ReadyToLand, Field(discriminator="tag")] = NeedsTurn()
    conversation: ProviderConversation = ProviderConversation()
    workspace: str | None = None
    """Where it ran last. Some providers can continue a conversation only in its own folder."""
    ref: str | None = None
    """The git ref that holds its unlanded work."""
    inherited: Inherited | None = None
    free_attempts: int = 0
    """Attempts that do not count toward the limit: conflicts, and those before a retry."""
    failure_digest: str | None = None
    challenges: tuple[Challenge, ...] = ()
    mended: bool = False
    """The planner has looked at the task once already."""
    settled: tuple[str, ...] = ()
    """The keys of the gate's objections that its agent has been told once, or that the user has accepted."""
    refusal: Refusal | None = None
    landed_words: tuple[LandedWords, ...] = ()
    joined_to: str | None = None
    """The task whose agent does this one too, in the same commit."""
    visited: bool = False
    """The user has the files, with `shell` or `attach`, so the task does not start."""

    @property
    def turn(self) -> NeedsTurn:
        """What a further turn would start from."""
        return self.step if isinstance(self.step, NeedsTurn) else NeedsTurn()

    def is_finished_with(self, tree: str) -> bool:
        return isinstance(self.step, ReadyToLand) and self.step.tree == tree

    def unbriefed(self) -> "Progress":
        """The task has been reworded, so its agent must hear it anew and its work is not finished."""
        conversation = replace(self.conversation, briefed=False)
        return replace(self, step=self.turn, conversation=conversation, joined_to=None)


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
    """The task was undone, or belongs to a result that was merged or to a spec that has been replaced."""

    state: Annotated[TaskState, Field(discriminator="tag")] = Waiting()
    progress: Progress = Progress()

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

    def joined(self, task_id: str | None) -> "TaskRecord":
        return replace(self, progress=replace(self.progress, joined_to=task_id))

    @property
    def commit_body(self) -> str:
        """The first hand-over tells of the work. Later ones mostly tell of a fix, and get less room."""
        first = clip("".join(self.hand_overs[:1]), _FIRST_HAND_OVER_CHARS)
        later = clip("\n\n".join(self.hand_overs[1:]), _LATER_HAND_OVER_CHARS)
        return f"{first}\n\n{later}".strip()

    def was_skipped(self, reason: SkipReason) -> bool:
        return isinstance(self.state, Skipped) and self.state.reason is reason
