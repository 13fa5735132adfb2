"""Which task a free worker takes next."""

from loki.core.state import State
from loki.core.task import Queued, Running, TaskRecord


def next_task(state: State) -> TaskRecord | None:
    """The most urgent one, unless it would touch the files of running work and has time to wait."""
    rank = state.tasks.ranking.rank
    ready = _startable(state)
    urgent = min(ready, key=lambda task: rank[task.id], default=None)
    if not urgent or not urgent.files:
        return urgent
    in_use = {task.id: _files(state, task) for task in state.tasks.having(Running)}
    busy = set().union(*in_use.values())
    wanted = _files(state, urgent)
    rivals = [id for id, files in in_use.items() if files & wanted]
    if not rivals or not _can_wait(state, urgent, rivals):
        return urgent
    equals = [task for task in ready if task.priority == urgent.priority]
    return min(equals, key=lambda task: (len(busy.intersection(task.files)), rank[task.id]))


def _startable(state: State) -> list[TaskRecord]:
    """A task waits while the planner orders it, or adds work that one of its dependencies has found to be missing."""
    unordered = state.plan.order.implied
    finders = {need.task_id for need in state.plan.needs}
    ready = state.tasks.having(Queued)
    if not unordered and not finders:
        return ready
    return [task for task in ready if task.id not in unordered and finders.isdisjoint(task.depends_on)]


def _files(state: State, task: TaskRecord) -> set[str]:
    return set(task.files).union(*(each.files for each in state.tasks.joined_to(task.id)))


def _can_wait(state: State, task: TaskRecord, rivals: list[str]) -> bool:
    """Whether its chain, if it began after its rivals, would still end before the workers run out of other work."""
    ranking = state.tasks.ranking
    work_left = sum(ranking.minutes[each.id] for each in state.tasks if each.is_open)
    delay = max(ranking.minutes[id] for id in rivals)
    return delay + ranking.remaining[task.id] <= work_left / state.run.jobs
