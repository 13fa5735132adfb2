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
    """The index of a task that keeps the graph from running, and what is wrong with it."""
    places: dict[str, int] = {}
    for place, (id, _) in enumerate(tasks):
        if places.setdefault(id, place) != place:
            return place, f"the id `{id}` is used twice"
    for place, (id, depends_on) in enumerate(tasks):
        for needed in depends_on:
            if needed not in places:
                return place, f"task `{id}` depends on `{needed}`, which is not a task"
    try:
        TopologicalSorter(dict(tasks)).prepare()
    except CycleError as error:
        cycle = error.args[1]
        return places[cycle[0]], f"the dependencies form a cycle: {one_line(' -> '.join(reversed(cycle)))}"
    return None


def sequence(tasks: Graph, rank: Mapping[str, Any]) -> list[str]:
    """The ids, each after those it depends on. Of those that could come next, the lowest rank goes first."""
    sorter = TopologicalSorter(dict(tasks))
    order = []
    ready: list[tuple[Any, str]] = []
    sorter.prepare()
    while sorter.is_active():
        for id in sorter.get_ready():
            heapq.heappush(ready, (rank[id], id))
        _, first = heapq.heappop(ready)
        order.append(first)
        sorter.done(first)
    return order
