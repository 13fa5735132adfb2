"""Which ready task goes first: by priority, then the longest remaining path, then file order."""

from collections.abc import Sequence
from graphlib import TopologicalSorter

from loki.contract import graph
from loki.core.task import TaskRecord


def shape_of(task: TaskRecord) -> object:
    """All of a task that a ranking depends on."""
    return task.depends_on, task.priority, task.estimate


class Ranking:
    def __init__(self, tasks: Sequence[TaskRecord]) -> None:
        self._needs = {task.id: task.depends_on for task in tasks}
        self.dependents: dict[str, list[str]] = {task.id: [] for task in tasks}
        for task in tasks:
            for needed in task.depends_on:
                self.dependents[needed].append(task.id)
        self.dependencies_first = list(TopologicalSorter(self._needs).static_order())
        self.minutes = _minutes(tasks)
        self.remaining = self._remaining_minutes()
        self.rank = {task.id: (task.priority, -self.remaining[task.id], place) for place, task in enumerate(tasks)}

    def one_by_one(self) -> list[str]:
        """The order in which a single worker would take the tasks."""
        return graph.sequence(list(self._needs.items()), self.rank)

    def longest_chain(self) -> list[str]:
        chain = []
        choices = [id for id, needs in self._needs.items() if not needs]
        while choices:
            chain.append(max(choices, key=self.remaining.__getitem__))
            choices = self.dependents[chain[-1]]
        return chain

    def _remaining_minutes(self) -> dict[str, float]:
        """The longest path from each task to the end."""
        remaining: dict[str, float] = {}
        for id in reversed(self.dependencies_first):
            after = max((remaining[each] for each in self.dependents[id]), default=0)
            remaining[id] = after + self.minutes[id]
        return remaining


def _minutes(tasks: Sequence[TaskRecord]) -> dict[str, float]:
    """A task with no estimate counts as an average one."""
    known = [task.estimate for task in tasks if task.estimate]
    usual = sum(known) / len(known) if known else 1
    return {task.id: usual if task.estimate is None else task.estimate for task in tasks}
