"""Which ready task goes first: by priority, then the longest remaining path, then file order."""

from collections.abc import Sequence
from graphlib import TopologicalSorter

from loki.contract import graph
from loki.contract.session import Task


class Order:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = {task.id: task for task in tasks}
        self._needs = {task.id: task.depends_on for task in tasks}
        self.dependents: dict[str, list[str]] = {task.id: [] for task in tasks}
        for task in tasks:
            for needed in task.depends_on:
                self.dependents[needed].append(task.id)
        self.sorted = list(TopologicalSorter(self._needs).static_order())
        known = [task.estimate for task in tasks if task.estimate]
        usual = sum(known) / len(known) if known else 1
        self._path: dict[str, float] = {}
        for id in reversed(self.sorted):
            estimate = self._tasks[id].estimate
            longest = max((self._path[each] for each in self.dependents[id]), default=0)
            self._path[id] = longest + (usual if estimate is None else estimate)
        self.rank = {task.id: (task.priority, -self._path[task.id], place, task.id) for place, task in enumerate(tasks)}

    def one_by_one(self) -> list[str]:
        """The order in which a single worker would take them."""
        return graph.sequence(list(self._needs.items()), self.rank)

    def longest_chain(self) -> list[str]:
        chain, choices = [], [id for id, task in self._tasks.items() if not task.depends_on]
        while choices:
            chain.append(max(choices, key=self._path.__getitem__))
            choices = self.dependents[chain[-1]]
        return chain
