"""What happens to a session as a whole."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple

from loki.contract.conversation import Kind
from loki.contract.event_types import EventType
from loki.contract.status import Phase, PhaseStatus
from loki.core.life import Ending
from loki.core.state import Delivery, RunRecord


class RunBegan(NamedTuple):
    """A supervisor has taken the session: a new one, or one that had ended."""

    run: RunRecord
    delivery: Delivery
    not_requested: tuple[Phase, ...] = ()


class FailuresRetried(NamedTuple):
    """The user has resumed a failed session, which is to try its failed tasks again."""


class RunReady(NamedTuple):
    """The supervisor has taken in its order."""


class RunStopping(NamedTuple):
    """The supervisor has begun to end its processes."""


class RunEnded(NamedTuple):
    ending: Ending


class RunDied(NamedTuple):
    """Nobody holds the lock of a session that has not ended."""

    last_word: str | None


class PhaseBegan(NamedTuple):
    phase: Phase


class PhaseEnded(NamedTuple):
    phase: Phase
    status: PhaseStatus
    detail: str | None = None


class Activity(NamedTuple):
    """What a task, or else the current phase, does or waits for."""

    task_id: str | None
    line: str
    is_step: bool = False
    """The line marks a step of Loki's own, which is shown at once. An agent's chatter can wait a little."""


class Warn(NamedTuple):
    text: str
    red_check: str | None = None


class Mention(NamedTuple):
    """Something that the user may like to know, and that is not kept."""

    text: str


class Announce(NamedTuple):
    """An event that changes nothing."""

    type: EventType
    message: str
    data: Mapping[str, Any]


class TipMoved(NamedTuple):
    """Someone else has added commits to the branch."""

    tip: str


class BranchRead(NamedTuple):
    """What git holds after an earlier run, which is the truth whatever was saved."""

    tip: str
    commits: Mapping[str, str]
    """The commit of each task that is on the branch."""
    refs: Mapping[str, str]
    """The ref of each task that has unlanded work."""


class ResultMerged(NamedTuple):
    """All that has landed is on the user's branch, and is theirs to change from now on."""


class BaseMoved(NamedTuple):
    """The branch starts anew from this commit."""

    commit: str


class Relocated(NamedTuple):
    """The session's repository is now somewhere else."""

    repository: str
    git_dir: str
    prd_path: str | None


class Heard(NamedTuple):
    """An entry of the user's that the conversation holds and that a crash kept from the state."""

    kind: Kind
    text: str
    task_id: str | None
    at: datetime


class Remembered(NamedTuple):
    """The conversation holds the user's entries up to this one."""

    entry: int


class ConversationLost(NamedTuple):
    """A reset was cut short, or the conversation's file was removed."""


class DeliveryBegan(NamedTuple):
    """The tip is about to be merged, pushed or deployed."""


class Delivered(NamedTuple):
    """A step of the delivery: what was done, and where the deployment now stands."""

    what: str | None = None
    deployment: Literal["begun", "live", "probed"] | None = None
