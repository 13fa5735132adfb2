"""What an undo takes out, and what was built on that."""

from loki.core.state import State
from loki.core.task import Landed, Skipped, TaskRecord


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
