"""What happens to a task, from its start to its landing."""

from typing import NamedTuple

from loki.contract.session import Outcome
from loki.core.progress import Challenge, Inherited, LandedWords, NeedsTurn, Refusal


class TaskStarted(NamedTuple):
    """A worker takes a queued task, and with it the held work that the task depends on."""

    task_id: str


class WorkRestored(NamedTuple):
    """The task has its workspace, its earlier work and the work that it has taken over."""

    task_id: str
    workspace: str
    inherited: Inherited | None
    turn: NeedsTurn | None
    """What its agent must be told, if that has changed."""
    node: str | None = None


class AttemptBegan(NamedTuple):
    """The task goes on with its open attempt, or begins the next."""

    task_id: str


class TurnNeeded(NamedTuple):
    """The task's agent is about to change its files, so earlier work no longer counts as finished."""

    task_id: str


class AgentAnswered(NamedTuple):
    task_id: str
    message: str
    hand_over: str
    """The part of the message that is meant for later agents."""


class OwnCheckTried(NamedTuple):
    """How the task's own check does before the work."""

    task_id: str
    passed: bool


class WorkFlagged(NamedTuple):
    """How the task's change, as it now is, weakens what checks it."""

    task_id: str
    flags: tuple[str, ...]


class WorkFinished(NamedTuple):
    """The agent is done, and its work is fit to be checked."""

    task_id: str
    tree: str
    needs: tuple[str, ...] = ()
    dispute: str | None = None
    message: str | None = None


class Rejection(NamedTuple):
    """Why work cannot land as it is."""

    outcome: Outcome
    detail: str
    """For the user. Its first line is the summary."""
    feedback: str | None
    """For the agent. None has it go on where it was."""
    free: bool = False
    """The attempt does not count toward the limit."""
    challenge: Challenge | None = None
    mend_now: bool = False
    """The planner is to look at the task, though it may have attempts left."""
    conflicted: tuple[str, ...] | None = None
    """The paths that are now in conflict. None leaves them as they were."""
    final: bool = False
    """Another attempt would end in the same way, so the task fails now."""
    landed_words: tuple[LandedWords, ...] = ()
    settles: tuple[str, ...] = ()
    """The keys of the gate's objections that are raised only this once."""
    refusal: Refusal | None = None
    commits: tuple[str, ...] = ()
    """Those that the feedback names."""


class WorkRejected(NamedTuple):
    task_id: str
    rejection: Rejection


class QuestionAsked(NamedTuple):
    task_id: str
    question: str
    about_check: bool = False


class WorkHeld(NamedTuple):
    """The checks of a test-first task are red, as they may be."""

    task_id: str


class HeldWorkReleased(NamedTuple):
    """Nothing is left to start, so work that no task has taken over must pass the checks by itself."""


class NoChangeNeeded(NamedTuple):
    """The agent says so, and the checks agree."""

    task_id: str
    why: str
    needs: tuple[str, ...] = ()


class TaskLanded(NamedTuple):
    """The branch has moved to the task's commit, which holds the work that it carried too."""

    task_id: str
    commit: str


class TaskBroke(NamedTuple):
    """Something that no further attempt would change has gone wrong inside one task."""

    task_id: str
    error: str


class WorkPutAway(NamedTuple):
    """The task has left its workspace, whatever its state."""

    task_id: str
    ref: str | None
    interrupted: bool


class TaskDisplaced(NamedTuple):
    """The task's node is lost. It goes back to the queue, and its attempt stays open."""

    task_id: str
    reason: str
