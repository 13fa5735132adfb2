"""What a task brings in from outside the session: another branch's commits, or feedback on the pull request."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Feedback:
    """The comments on the pull request, or the run of its CI, that a task is for."""

    ids: tuple[str, ...]
    url: str
    thread: int | None = None
    """The thread on the code that gets the reply."""


@dataclass(frozen=True)
class Sync:
    """What a task brings into the branch. Its commit joins the two histories."""

    commit: str
    base: str
    """The session's side is all that has come since this commit."""
    moves_base: bool
    """`commit` becomes the session's base."""
    checks: tuple[str, ...] = ()
    """The own checks of earlier tasks and the stored proofs, which must still pass."""
