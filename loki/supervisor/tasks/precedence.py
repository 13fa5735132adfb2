"""Keeps a task from losing its place while it resolves a conflict.

A task that meets a conflict *reserves* its files. Until it has landed or left, no task that touches one of them goes
ahead of it. So its resolution stays valid, and those behind it resolve once, on top of it, instead of once a landing.
"""

from collections.abc import Collection

from loki.repository.additions.prose import is_prose
from loki.waiting import Signal


class Precedence:
    def __init__(self) -> None:
        self._reserved: dict[str, set[str]] = {}
        """The files of each task that has met a conflict, the earliest first."""
        self.changed = Signal()

    @property
    def is_empty(self) -> bool:
        return not self._reserved

    def reserve(self, task_id: str, conflicted: Collection[str], changed: Collection[str]) -> None:
        """A document that has merged cleanly is left out, or a changelog would make every task wait."""
        files = self._reserved.setdefault(task_id, set())
        files.update(conflicted, (path for path in changed if not is_prose(path)))

    def release(self, task_id: str) -> None:
        if self._reserved.pop(task_id, None) is not None:
            self.changed.fire()

    def ahead_of(self, task_id: str, changed: Collection[str], in_train: Collection[str]) -> str | None:
        """The task that this one must wait for. One that is in the train can be stacked on, so it holds nobody up."""
        for other, files in self._reserved.items():
            if other == task_id:
                return None
            if other not in in_train and not files.isdisjoint(changed):
                return other
        return None
