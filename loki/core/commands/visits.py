"""What happens when the user has been in a task's files."""

from typing import NamedTuple


class VisitEnded(NamedTuple):
    task_id: str
    edited: bool = False
    feedback: str | None = None
    """After `attach`: what the agent is told when it goes on."""
