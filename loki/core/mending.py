"""When the planner is asked to mend the plan, and what waits for that."""

from loki.contract.session import Outcome
from loki.core.state import State
from loki.core.task import Mending, Origin, TaskRecord

MOST_MENDS = 5
# Another plan may help with these. It cannot help an agent that does not start, or work that must not land.
_MENDABLE: tuple[Outcome, ...] = ("check-failed", "no-change", "not-done")


def may_mend(state: State, task: TaskRecord, outcome: Outcome) -> bool:
    """Each task is looked at once. Repairs and gaps have rounds of their own."""
    if task.progress.mended or state.plan.mends >= MOST_MENDS or outcome not in _MENDABLE:
        return False
    return task.origin in (Origin.SPEC, Origin.REQUEST, Origin.MEND)


def concerned(state: State) -> set[str]:
    """The tasks that the planner has yet to be asked about."""
    return {task.id for task in state.tasks.having(Mending)} | {need.task_id for need in state.plan.needs}
