"""The time that the open tasks still need, judged by those that have landed."""

from graphlib import TopologicalSorter
from statistics import median

from loki.contract.base import now
from loki.contract.session import Overview, Task
from loki.contract.status import SessionStatus, TaskStatus

_BASIS = 2  # landed tasks
_LEAST_LEFT = 0.1  # of its expected time, for a task that has run over


def seconds_left(overview: Overview) -> float | None:
    """The longer of the longest chain and all the work shared out. None without a basis, or while nothing moves."""
    status = overview.status
    took = [
        (task, (task.completed_at - task.started_at).total_seconds())
        for task in overview.tasks
        if task.status is TaskStatus.COMPLETED and task.started_at and task.completed_at
    ]
    if len(took) < _BASIS or status.session.status is not SessionStatus.RUNNING or not status.tasks.running:
        return None
    usual, moment = median(seconds for _, seconds in took), now()
    paces = [seconds / task.estimate for task, seconds in took if task.estimate]
    pace = median(paces) if paces else None

    def left(task: Task) -> float:
        whole = task.estimate * pace if task.estimate and pace else usual
        spent = (
            (moment - task.started_at).total_seconds() if task.status is TaskStatus.RUNNING and task.started_at else 0
        )
        return max(whole - spent, whole * _LEAST_LEFT)

    work = {task.id: left(task) for task in overview.tasks if task.status.open}
    needs = {task.id: [each for each in task.depends_on if each in work] for task in overview.tasks if task.id in work}
    finish: dict[str, float] = {}
    for id in TopologicalSorter(needs).static_order():
        finish[id] = work[id] + max((finish[each] for each in needs[id]), default=0)
    return max(*finish.values(), sum(work.values()) / status.jobs)
