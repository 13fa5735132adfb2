"""Works out the graph of a list that only implied its order, from what the planner says of its tasks."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from loki.contract import graph
from loki.contract.text import some
from loki.core.answers import OrderedTask
from loki.core.state import State
from loki.core.task import TaskRecord

FEWEST_TASKS = 3
MOST_TASKS = 400
"""An answer about more would outgrow a model's reply. The rest keep the file's order."""
MOST_JOINED = 30

Needs = dict[str, list[str]]


@dataclass(frozen=True)
class Schedule:
    needs: Needs
    """The dependencies of each task that waited to be ordered."""
    groups: list[list[str]]
    """The tasks that one agent does together, each group in the order of its work."""
    passes_on: dict[str, bool]
    """For the first of each group, whether its work may still be red when it ends."""


def waiting(state: State) -> list[TaskRecord]:
    """The tasks whose order is still open, in file order. One that the user has skipped meanwhile is not."""
    implied = state.plan.order.implied
    return [task for task in state.tasks if task.id in implied and not task.is_settled]


def binding(state: State, task: TaskRecord) -> list[str]:
    """The dependencies that no answer can take away."""
    return [id for id in task.depends_on if id not in state.plan.order.implied[task.id]]


def schedule(state: State, answers: list[OrderedTask]) -> Schedule | str:
    """The schedule that the answers amount to, or what is wrong with them."""
    if problem := _misnamed(state, answers):
        return problem
    open_ids = {task.id for task in waiting(state)}
    answered = {answer.id: answer for answer in answers if answer.id in open_ids}
    needs = {task.id: _needs(state, task, answered) for task in waiting(state)}
    if problem := _cycle(state, needs):
        return problem
    groups = _groups(state, answered, needs)
    if too_large := [group[0] for group in groups if len(group) > MOST_JOINED]:
        return f"more than {MOST_JOINED} tasks are joined to {some(too_large)}"
    closers = state.plan.order.closers
    passes_on = {group[0]: _ends_red(group, closers) for group in groups}
    _wait_for_green(closers, groups, needs)
    for group in groups:
        _line_up(group, needs)
    if problem := _cycle(state, needs):
        return f"once joined tasks wait for all that any of them needs, and others for whole test-first runs, {problem}"
    return Schedule(needs, groups, passes_on)


def _misnamed(state: State, answers: list[OrderedTask]) -> str | None:
    named = [id for answer in answers for id in (answer.id, *answer.depends_on, answer.join_to) if id]
    if unknown := [id for id in dict.fromkeys(named) if id not in state.tasks]:
        return f"these are not ids of tasks that are left to do: {some(unknown, 20)}"
    return graph.problem([(answer.id, ()) for answer in answers])


def _cycle(state: State, needs: Needs) -> str | None:
    return graph.problem([(task.id, needs.get(task.id, task.depends_on)) for task in state.tasks])


def _needs(state: State, task: TaskRecord, answered: Mapping[str, OrderedTask]) -> list[str]:
    answer = answered.get(task.id)
    if not answer:
        return _all_before(state, task, answered)
    wanted = [*binding(state, task), *answer.depends_on]
    if answer.join_to and answer.join_to not in answered:  # that task has begun, or keeps its own place
        wanted.append(answer.join_to)
    return [id for id in dict.fromkeys(wanted) if id != task.id]


def _all_before(state: State, task: TaskRecord, answered: Mapping[str, OrderedTask]) -> list[str]:
    """A task that the answer leaves out waits for all that it waited for, also by way of tasks that now do not."""
    found = dict.fromkeys(task.depends_on)
    frontier = list(task.depends_on)
    while frontier:
        earlier = frontier.pop()
        if earlier in answered or state.tasks[earlier].is_settled:
            further = [id for id in state.tasks[earlier].depends_on if id not in found]
            found |= dict.fromkeys(further)
            frontier += further
    return list(found)


def _groups(state: State, answered: Mapping[str, OrderedTask], needs: Needs) -> list[list[str]]:
    """A task that is joined to a joined one is in that one's group."""
    group_of = {task_id: {task_id} for task_id in answered}
    for answer in answered.values():
        if answer.join_to and answer.join_to in answered:
            united = group_of[answer.id] | group_of[answer.join_to]
            group_of |= dict.fromkeys(united, united)
    places = {task.id: place for place, task in enumerate(state.tasks)}
    whole = [(task.id, needs.get(task.id, task.depends_on)) for task in state.tasks]
    groups: dict[frozenset[str], list[str]] = {}
    for task_id in graph.sequence(whole, places):
        if len(group_of.get(task_id, ())) > 1:
            groups.setdefault(frozenset(group_of[task_id]), []).append(task_id)
    return list(groups.values())


def _ends_red(group: list[str], closers: Mapping[str, str]) -> bool:
    return any(closers[task_id] not in group for task_id in group if task_id in closers)


def _wait_for_green(closers: Mapping[str, str], groups: list[list[str]], needs: Needs) -> None:
    """A task outside a test-first run must not be handed its red work, so it waits for the run's end."""
    mates = {task_id: group for group in groups for task_id in group}
    for task_id in needs:
        together = mates.get(task_id, [task_id])
        own_runs = {*together, *(closers.get(id) for id in together)}
        red = [each for id in needs[task_id] for each in mates.get(id, [id])]
        ends = [closers[id] for id in red if id in closers and closers[id] not in own_runs]
        needs[task_id] = list(dict.fromkeys([*needs[task_id], *ends]))


def _line_up(group: list[str], needs: Needs) -> None:
    """The first task waits for all that the group needs. Each other follows the one before it."""
    outside = [id for task_id in group for id in needs[task_id] if id not in group]
    needs[group[0]] = list(dict.fromkeys(outside))
    for earlier, task_id in pairwise(group):
        needs[task_id] = list(dict.fromkeys([earlier, *needs[task_id]]))
