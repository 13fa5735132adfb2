"""The places for workers' agents. A task gives up its place while it is checked, so the next agent can start."""

from collections.abc import Callable

from loki.waiting import Signal


def most_tasks(jobs: int) -> int:
    """How many tasks may be under way, each in a worktree. Beyond that, agents would build on too old a tip.

    One job means one task at a time, from its start to its landing.
    """
    return 1 if jobs == 1 else 2 * jobs


class AgentSlots:
    def __init__(self, capacity: Callable[[], int], changed: Signal) -> None:
        self._capacity = capacity
        self._changed = changed
        self._holders: set[str] = set()
        self._returning: list[str] = []

    @property
    def has_room(self) -> bool:
        """Whether a new task may start. One whose work was sent back goes first."""
        return len(self._holders) + len(self._returning) < self._capacity()

    def take(self, task_id: str) -> None:
        self._holders.add(task_id)

    def give_up(self, task_id: str) -> None:
        self._holders.discard(task_id)
        self._changed.fire()

    async def regain(self, task_id: str) -> None:
        if task_id in self._holders:
            return
        self._returning.append(task_id)
        try:
            await self._changed.until(lambda: len(self._holders) + self._returning.index(task_id) < self._capacity())
            self.take(task_id)
        finally:
            self._returning.remove(task_id)
            self._changed.fire()
