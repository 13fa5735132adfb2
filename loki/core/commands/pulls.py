"""What happens to a session's pull request."""

from typing import NamedTuple

from loki.core.incoming import Feedback
from loki.core.state import Proposal


class Proposed(NamedTuple):
    """The work has got a branch on the remote, has been pushed there, or has got its pull request."""

    proposal: Proposal | None
    """None once the pull request is merged or closed."""


class FeedbackTaken(NamedTuple):
    """A reviewer or CI wants something changed."""

    kind: str
    """What the new task's id begins with."""
    title: str
    description: str
    feedback: Feedback
