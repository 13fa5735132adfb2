"""What changes once an undo has landed: what the commit was for binds no more."""

from dataclasses import replace

from loki.contract.status import Standing
from loki.core.requirement import Judgement
from loki.core.rules import review
from loki.core.rules.draft import Draft


def take_effect(draft: Draft, undo_id: str) -> None:
    """To undo an undo is to want the work again."""
    undo = draft.tasks[undo_id]
    draft.put(replace(undo, check=None))  # it was borrowed from other tasks, which may be undone next
    for task_id in undo.undoes:
        draft.put(replace(draft.tasks[task_id], undone_by=undo_id, archived=True))
        _judge(draft, task_id, Judgement(Standing.OVERRULED, f"You have undone {task_id}.", draft.state.tip))
        for wanted_again in draft.tasks[task_id].undoes:
            draft.put(replace(draft.tasks[wanted_again], undone_by=None))
            _judge(draft, wanted_again, None)


def _judge(draft: Draft, task_id: str, judgement: Judgement | None) -> None:
    """Set the verdict on all that a task has built. None has the reviewer look again, unless more of it is undone."""
    for item in draft.state.requirements:
        builders = [draft.tasks[id] for id in item.task_ids if id in draft.tasks]
        if task_id in item.task_ids and (judgement or not any(task.undone_by for task in builders)):
            review.put(draft, replace(item, judgement=judgement))
