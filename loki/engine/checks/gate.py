"""Limits how many worktrees run checks at once, and lets one run alone."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from loki.waiting import Signal


@dataclass(eq=False)
class Pass:
    alone: bool
    crowded: bool = False
    """Whether another was inside at any moment of its stay."""


class Gate:
    def __init__(self, capacity: Callable[[], int]) -> None:
        self.capacity = capacity
        self._queue: list[Pass] = []
        self._inside: list[Pass] = []
        self._moved = Signal()

    @asynccontextmanager
    async def enter(self, alone: bool = False) -> AsyncIterator[Pass]:
        """First come, first served."""
        own = Pass(alone)
        self._queue.append(own)
        try:
            await self._moved.until(lambda: self._queue[0] is own and self._has_room(own))
            self._inside.append(self._queue.pop(0))
            self._moved.fire()
            if len(self._inside) > 1:
                for each in self._inside:
                    each.crowded = True
            yield own
        finally:
            (self._inside if own in self._inside else self._queue).remove(own)
            self._moved.fire()

    def _has_room(self, own: Pass) -> bool:
        if own.alone or any(each.alone for each in self._inside):
            return not self._inside
        return len(self._inside) < self.capacity()
