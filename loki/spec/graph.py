"""Whether a list of tasks can be run."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from loki.contract.text import one_line


def problem(tasks: Sequence[tuple[str, Sequence[str]]]) -> str | None:
    """What is wrong with these ids and their dependencies, if anything."""
    needs: dict[str, Sequence[str]] = {}
    for id, depends_on in tasks:
        if id in needs:
            return f"the id `{id}` is used twice"
        needs[id] = depends_on
    for id, depends_on in tasks:
        if unknown := next((each for each in depends_on if each not in needs), None):
            return f"task `{id}` depends on `{unknown}`, which is not a task"
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return f"the dependencies form a cycle: {one_line(' -> '.join(reversed(error.args[1])))}"
    return None
