"""The time that the open tasks still need, judged by those that have landed."""

from graphlib import TopologicalSorter
from statistics import median

from loki.contract.session import Overview, Task
from loki.contract.status import SessionStatus, TaskStatus
from loki.views.words import seconds

_BASIS = 2  # landed tasks
_OVERRUN = 0.2  # of the estimate


def seconds_left(overview: Overview) -> float | None:
    """The longer of the longest chain and all the work shared out.

    None without a basis, while nothing moves, or once a task is so overdue that the figure would stand still.
    """
    status = overview.status
    took = [
        (task, seconds(task.spans)) for task in overview.tasks if task.status is TaskStatus.COMPLETED and task.spans
    ]
    if len(took) < _BASIS or status.session.status is not SessionStatus.RUNNING or not status.tasks.running:
        return None
    usual = median(spent for _, spent in took)
    paces = [spent / task.estimate for task, spent in took if task.estimate]
    pace = median(paces) if paces else None

    def left(task: Task) -> float:
        whole = task.estimate * pace if task.estimate and pace else usual
        return whole - seconds(task.spans) * (task.status is TaskStatus.RUNNING)

    work = {task.id: left(task) for task in overview.tasks if task.status.open}
    overdue = -min(work.values())
    work = {id: max(each, 0) for id, each in work.items()}
    needs = {task.id: [each for each in task.depends_on if each in work] for task in overview.tasks if task.id in work}
    finish: dict[str, float] = {}
    for id in TopologicalSorter(needs).static_order():
        finish[id] = work[id] + max((finish[each] for each in needs[id]), default=0)
    estimate = max(*finish.values(), sum(work.values()) / status.jobs)
    return estimate if overdue < estimate * _OVERRUN else None
