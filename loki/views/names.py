"""Shortens task ids for narrow columns, so that they stay distinct. Commands accept an id as it is shown."""

import re
from collections.abc import Sequence

from loki.contract.session import Task

_WORD = re.compile(r"[^\W_]{0,4}")


def task_names(tasks: Sequence[Task], width: int | None) -> dict[str, str]:
    """Map each id to its name in a table, where it is shortened only if it would crowd out all else."""
    if not width:
        return {task.id: task.id for task in tasks}
    limit = min(width // 2 - 4, width - 44)
    return short_ids(tasks, max(limit, 16))


def short_ids(tasks: Sequence[Task], limit: int) -> dict[str, str]:
    """Map each id to at most `limit` characters. A long id keeps the part where it differs from those most like it."""
    ids = sorted(task.id for task in tasks)
    names = {}
    for place, id in enumerate(ids):
        if len(id) <= limit:
            names[id] = id
            continue
        neighbours = ids[max(place - 1, 0) : place] + ids[place + 1 : place + 2]
        shared = [_shared_length(id, other) for other in neighbours]
        names[id] = _excerpt(id, max(shared, default=0), limit)
    return names


def _shared_length(one: str, other: str) -> int:
    """Count the characters with which both ids begin."""
    length = 0
    while length < min(len(one), len(other)) and one[length] == other[length]:
        length += 1
    return length


def _excerpt(id: str, place: int, limit: int) -> str:
    """Return as much of the id as fits before the end of the word at `place`."""
    word = _WORD.match(id, place)
    assert word
    end = min(max(word.end(), place + 1), len(id))
    if end < limit:
        return id[: max(limit - 1, 0)] + "…"
    if end == len(id):
        return f"…{id[end - limit + 1 :]}"
    return f"…{id[end - limit + 2 : end]}…"
