"""What happens on the way from the session's branch to the user's."""

from collections.abc import Mapping
from typing import NamedTuple

from loki.core.incoming import Sync
from loki.core.progress import NeedsTurn
from loki.core.state import Move, Target


class TargetSet(NamedTuple):
    target: Target


class SyncChecked(NamedTuple):
    """A commit with the target's new work has passed, and the branch is about to move to it."""

    move: Move


class Synced(NamedTuple):
    """The branch has made the move that `SyncChecked` announced, or has not after all."""

    has_moved: bool
    commits: Mapping[str, str]
    """The commit of each task on the branch, which a replay changes."""


class SyncNeedsAgent(NamedTuple):
    """The target's new work conflicts with the session's, or breaks a check."""

    task_id: str
    title: str
    description: str
    sync: Sync
    turn: NeedsTurn


class SyncRetried(NamedTuple):
    """Each unfinished task of an earlier sync is tried again if it is for this commit, and dropped if not."""

    commit: str | None


class ResultRejected(NamedTuple):
    """The user has deleted the session's branch without merging it."""


class GoalMet(NamedTuple):
    """What `loki sync` or `loki pr` has asked for is done."""

    message: str
