"""Whether a list of tasks can be run."""

import heapq
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from loki.contract.text import one_line

Graph = Sequence[tuple[str, Sequence[str]]]


def problem(tasks: Graph) -> str | None:
    """What is wrong with these ids and their dependencies, if anything."""
    found = locate(tasks)
    return found[1] if found else None


def locate(tasks: Graph) -> tuple[int, str] | None:
    """The same, after the index of a task that is to blame."""
    places: dict[str, int] = {}
    for place, (id, _) in enumerate(tasks):
        if places.setdefault(id, place) != place:
            return place, f"the id `{id}` is used twice"
    for place, (id, depends_on) in enumerate(tasks):
        if (unknown := next((each for each in depends_on if each not in places), None)) is not None:
            return place, f"task `{id}` depends on `{unknown}`, which is not a task"
    try:
        TopologicalSorter(dict(tasks)).prepare()
    except CycleError as error:
        cycle = error.args[1]
        return places[cycle[0]], f"the dependencies form a cycle: {one_line(' -> '.join(reversed(cycle)))}"
    return None


def sequence(tasks: Graph, rank: Mapping[str, Any]) -> list[str]:
    """Each id after those it depends on; of those that could come next, the one of the lowest rank."""
    sorter, order = TopologicalSorter(dict(tasks)), []
    ready: list[tuple[Any, str]] = []
    sorter.prepare()
    while sorter.is_active():
        for id in sorter.get_ready():
            heapq.heappush(ready, (rank[id], id))
        order.append(heapq.heappop(ready)[1])
        sorter.done(order[-1])
    return order
