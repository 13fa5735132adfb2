"""What an undo takes out, and what was built on that."""

from dataclasses import replace

from loki.contract.status import Standing
from loki.contract.text import some
from loki.core.requirement import Judgement, RequirementRecord
from loki.core.state import State
from loki.core.task import Landed, Origin, Skipped, TaskRecord


def landed_together(state: State, task: TaskRecord) -> list[TaskRecord]:
    """A test-first task shares its commit with the task that made its tests pass, so they go together."""
    assert isinstance(task.state, Landed)
    commit = task.state.commit
    return [each for each in state.tasks if isinstance(each.state, Landed) and each.state.commit == commit]


def was_squashed(state: State, task: TaskRecord) -> bool:
    """Whether the task's commit also holds work that landed at another time, as after a sync that squashes."""
    moments = {each.state.at for each in landed_together(state, task) if isinstance(each.state, Landed)}
    return len(moments) > 1


def dependents(state: State, task_ids: tuple[str, ...]) -> list[TaskRecord]:
    """The tasks that depend on any of these, directly or not, and are still part of the work."""
    reached = set(task_ids)
    for task_id in state.tasks.ranking.dependencies_first:
        if not reached.isdisjoint(state.tasks[task_id].depends_on):
            reached.add(task_id)
    found = [task for task in state.tasks if task.id in reached and task.id not in task_ids]
    return [task for task in found if not task.undone_by and not isinstance(task.state, Skipped)]


def latest_undo(state: State, task_id: str) -> TaskRecord | None:
    """The last task that was added to take this one out."""
    return next((task for task in reversed(list(state.tasks)) if task_id in task.undoes), None)


def open_fixes(state: State, task_ids: tuple[str, ...]) -> list[TaskRecord]:
    """The tasks that are still to close a gap in a requirement in which any of these had a part."""
    concerned = [item for item in state.requirements if not set(item.task_ids).isdisjoint(task_ids)]
    builders = {id for item in concerned for id in item.task_ids}
    return [task for task in state.tasks if task.id in builders and _is_fix(task) and not task.is_settled]


def in_line(state: State, item: RequirementRecord) -> RequirementRecord:
    """An item is overruled for just as long as a task that built it is undone."""
    builders = [state.tasks[id] for id in item.task_ids if id in state.tasks]
    if undone := [task.id for task in builders if task.undone_by]:
        return item if item.undone else _overruled(state, item, undone)
    if not item.undone:
        return item
    dropped_fixes = [task.id for task in builders if _is_fix(task) and isinstance(task.state, Skipped)]
    task_ids = tuple(id for id in item.task_ids if id not in dropped_fixes)  # or it would count as waived
    return replace(item, task_ids=task_ids, judgement=item.set_aside, set_aside=None, undone=False, archived=False)


def _overruled(state: State, item: RequirementRecord, undone: list[str]) -> RequirementRecord:
    """A proof can be run again and the user's word stands. Any other verdict must be given anew."""
    lasting = item.judgement if item.standing in (Standing.PROVED, Standing.ACCEPTED) else None
    judgement = Judgement(Standing.OVERRULED, f"You have undone {some(undone)}.", state.tip)
    return replace(item, judgement=judgement, set_aside=lasting, undone=True)


def _is_fix(task: TaskRecord) -> bool:
    return task.origin is Origin.REVIEW
