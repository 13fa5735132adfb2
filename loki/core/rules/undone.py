"""What changes once an undo has landed: what the commit was for binds no more."""

from dataclasses import replace

from loki.core import undoing
from loki.core.rules import review
from loki.core.rules.draft import Draft
from loki.core.task import Landed


def take_effect(draft: Draft, undo_id: str) -> None:
    """To undo an undo is to want the work again."""
    undo = draft.tasks[undo_id]
    draft.put(replace(undo, check=None))  # it was borrowed from other tasks, which may be undone next
    mark_tasks(draft)
    wanted_again = [id for task_id in undo.undoes for id in draft.tasks[task_id].undoes]
    _recall_requirements(draft, {*undo.undoes, *wanted_again})
    state = draft.state
    draft.state = replace(state, requirements=tuple(undoing.in_line(state, item) for item in state.requirements))


def mark_tasks(draft: Draft) -> None:
    """A task is undone if an undo of it has landed, and is not undone itself."""
    undone_by: dict[str, str] = {}
    for task in reversed(list(draft.tasks)):
        if isinstance(task.state, Landed) and task.id not in undone_by:
            undone_by |= dict.fromkeys(task.undoes, task.id)
    changed = [task for task in draft.tasks if task.undone_by != undone_by.get(task.id)]
    draft.put(*(replace(task, undone_by=undone_by.get(task.id)) for task in changed))


def _recall_requirements(draft: Draft, task_ids: set[str]) -> None:
    """Put what these tasks had built for a merged result back into the report."""
    retired = draft.state.retired
    concerned = [item for item in retired if not task_ids.isdisjoint(item.task_ids)]
    draft.state = replace(draft.state, retired=tuple(item for item in retired if item not in concerned))
    for item in concerned:
        taken = [each.id for each in draft.state.requirements]
        review.put(draft, replace(item, id=review.unused_id(item.id, taken)))
