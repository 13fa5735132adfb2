"""Finds, for each task of a new plan, the task of the session that it stands for."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from difflib import SequenceMatcher

from loki.contract.plan import CONTEXT
from loki.core.task import TaskRecord

_BOX = re.compile(r"- \[.\] ")


def wording(task: TaskRecord) -> tuple[str, str]:
    """What a task asks for: without its surroundings, and whichever of its boxes are ticked."""
    own_part = task.description.partition(CONTEXT)[0]
    return task.title, " ".join(_BOX.sub("- ", own_part).split())


# From the surest to the loosest. Wording goes before ids, since those of a plain checklist shift when a line is added.
_KEYS: list[Callable[[TaskRecord], Hashable]] = [
    lambda task: (task.id, task.title, task.description),
    lambda task: (task.title, task.description),
    wording,
    lambda task: task.title,
]


def match(wanted: list[TaskRecord], existing: list[TaskRecord]) -> dict[str, str]:
    """The id of the existing task for each wanted one that has any."""
    matches: dict[str, str] = {}
    free = {task.id: task for task in existing}
    for key in _KEYS:
        candidates = _grouped(free.values(), key)
        unmatched = [task for task in wanted if task.id not in matches]
        for value, group in _grouped(unmatched, key).items():
            # If some of the same wording have gone, those are the first ones: they have been ticked.
            for old, new in zip(candidates[value][-len(group) :], group, strict=False):
                matches[new.id] = free.pop(old.id).id
    for new in wanted:
        if new.id not in matches and new.id in free and _is_same_task(free[new.id], new):
            matches[new.id] = free.pop(new.id).id
    return matches


def _grouped(tasks: Iterable[TaskRecord], key: Callable[[TaskRecord], Hashable]) -> dict[Hashable, list[TaskRecord]]:
    groups = defaultdict(list)
    for task in tasks:
        groups[key(task)].append(task)
    return groups


def _is_same_task(old: TaskRecord, new: TaskRecord) -> bool:
    """Two tasks have one id. A number may be a mere position, which says nothing by itself."""
    if not old.id.isdigit():
        return True
    return SequenceMatcher(None, old.title.split(), new.title.split()).ratio() > 0.5
