"""Estimates a plan's time and cost, from the tasks that have landed on this machine before."""

from contextlib import suppress
from statistics import mean, median

from loki.contract.errors import LokiError
from loki.contract.pending_plan import Estimate
from loki.contract.session import Task
from loki.contract.text import count, duration
from loki.core import public
from loki.core.state import State
from loki.core.task import Landed
from loki.sessions.reading import read
from loki.store.home import RepoSessions, SessionFiles, all_sessions
from loki.views.estimate import schedule, usual_seconds
from loki.views.words import dollars, seconds

_MOST_SESSIONS = 10


def estimate(files: SessionFiles, state: State, tasks: list[Task]) -> Estimate:
    earlier = _landed_in(RepoSessions(files.folder.parent).sessions(), state)
    where = "in this repository"
    if not earlier:
        earlier = _landed_in(all_sessions(), state)
        where = "in other repositories"
    time, time_basis = _time(tasks, earlier, where, state.run.jobs)
    cost, cost_basis = _cost(tasks, earlier, where, state)
    return Estimate(seconds=time, seconds_basis=time_basis, cost_usd=cost, cost_basis=cost_basis)


def _landed_in(sessions: list[SessionFiles], state: State) -> list[Task]:
    """Only what the same provider has built says anything about this plan."""
    found = []
    for files in sessions[:_MOST_SESSIONS]:
        with suppress(LokiError):
            landed = read(files).tasks.having(Landed)
            found += [public.task(task, files.id) for task in landed if task.agent is state.run.provider and task.spans]
    return found


def _time(tasks: list[Task], earlier: list[Task], where: str, jobs: int) -> tuple[float | None, str]:
    workers = f"{jobs} at once"
    if earlier:
        usual = duration(median(seconds(task.spans) for task in earlier))
        basis = f"{count(len(earlier), 'earlier task')} {where} took a median of {usual}; {workers}"
        return schedule(tasks, usual_seconds(tasks, earlier), jobs), basis
    minutes = [task.estimate for task in tasks if task.estimate]
    if not minutes:
        return None, "the tasks have no estimates, and none has landed on this machine yet"
    work = {task.id: 60 * (task.estimate or median(minutes)) for task in tasks}
    return schedule(tasks, work, jobs), f"the plan's own estimates, which no run has tested; {workers}"


def _cost(tasks: list[Task], earlier: list[Task], where: str, state: State) -> tuple[float | None, str]:
    costs = [task.usage.cost_usd for task in earlier if task.usage.cost_usd]
    if costs:
        basis = f"{count(len(costs), 'earlier task')} {where} cost {dollars(mean(costs))} on average"
        return mean(costs) * len(tasks), basis
    usage = state.agents.usage
    if usage.cost_usd and state.agents.completed:
        turn = usage.cost_usd / state.agents.completed
        return turn * len(tasks), f"a rough guess that each task costs what a turn of the planner did, {dollars(turn)}"
    return None, "no agent has reported a cost on this machine yet"
