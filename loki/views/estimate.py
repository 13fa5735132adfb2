"""Estimates the time that the open tasks still need, from the time that the landed ones took."""

from graphlib import TopologicalSorter
from statistics import median

from loki.contract.session import Overview, Task
from loki.contract.status import SessionStatus, TaskStatus
from loki.views.words import seconds

_FEWEST_LANDED_TASKS = 2
_LARGEST_OVERRUN = 0.2  # as a share of the estimate


def seconds_left(overview: Overview) -> float | None:
    """Return the longer of two times: that of the longest chain, and that of all the work shared among the workers.

    The result is None without a basis, while nothing moves, or once a task is so overdue that the figure would stand
    still.
    """
    status = overview.status
    if status.session.status is not SessionStatus.RUNNING or not status.tasks.running:
        return None
    landed = [task for task in overview.tasks if task.status is TaskStatus.COMPLETED and task.spans]
    if len(landed) < _FEWEST_LANDED_TASKS:
        return None
    open_tasks = [task for task in overview.tasks if task.status.open]
    left = _seconds_left_of_each(open_tasks, landed)
    overdue = -min(left.values())
    work = {id: max(each, 0) for id, each in left.items()}
    estimate = schedule(open_tasks, work, status.jobs)
    if overdue >= estimate * _LARGEST_OVERRUN:
        return None
    return estimate


def schedule(tasks: list[Task], work: dict[str, float], jobs: int) -> float:
    """Return the least time in which `jobs` workers can do the tasks, given the time that each takes."""
    return max(_longest_chain(tasks, work), sum(work.values()) / jobs)


def usual_seconds(tasks: list[Task], landed: list[Task]) -> dict[str, float]:
    """Map each task to its own estimate, corrected by how far off the landed ones' were, or else to their median."""
    usual = median(seconds(task.spans) for task in landed)
    paces = [seconds(task.spans) / task.estimate for task in landed if task.estimate]
    pace = median(paces) if paces else None
    return {task.id: task.estimate * pace if task.estimate and pace else usual for task in tasks}


def _seconds_left_of_each(open_tasks: list[Task], landed: list[Task]) -> dict[str, float]:
    """Map each open task to the time that it still needs, which is negative if it is overdue."""
    left = usual_seconds(open_tasks, landed)
    for task in open_tasks:
        if task.status is TaskStatus.RUNNING:
            left[task.id] -= seconds(task.spans)
    return left


def _longest_chain(open_tasks: list[Task], work: dict[str, float]) -> float:
    needs = {}
    for task in open_tasks:
        needs[task.id] = [id for id in task.depends_on if id in work]
    finish: dict[str, float] = {}
    for id in TopologicalSorter(needs).static_order():
        start = max((finish[needed] for needed in needs[id]), default=0)
        finish[id] = start + work[id]
    return max(finish.values(), default=0)
