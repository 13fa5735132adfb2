"""A list that only implies its order runs its first tasks, and the others wait until the planner has ordered them."""

from collections.abc import Mapping
from dataclasses import replace

from loki.contract.plan import Reading
from loki.contract.text import count
from loki.core import ordering
from loki.core.answers import OrderedTask
from loki.core.commands.plan import ListOrdered, OrderingFailed
from loki.core.rules import queue
from loki.core.rules.draft import Draft, rule
from loki.core.state import OpenOrder
from loki.core.task import Blocked, Waiting


def want(draft: Draft, reading: Reading, ids: Mapping[str, str]) -> None:
    """Note which of a list's tasks the planner is to order. `ids` gives the session's id for each of the file's."""
    _set_order(draft, OpenOrder())
    if sum(draft.tasks[id].is_open for id in ids.values()) < ordering.FEWEST_TASKS:
        return
    implied = {}
    for id, needs in reading.implied.items():
        task = draft.tasks[ids[id]]
        if isinstance(task.state, Waiting | Blocked) and not draft.tasks.holder(task.id).started_at:
            implied[task.id] = tuple(ids[need] for need in needs)
    if any(implied.values()):
        draft.put(*(draft.tasks[id].joined(None) for id in implied))
        _set_order(draft, OpenOrder(implied, {ids[id]: ids[closer] for id, closer in reading.closers.items()}))


def state_dependencies(draft: Draft, task_id: str) -> None:
    """The user has named a task's dependencies, so the planner can take none of them away."""
    order = draft.state.plan.order
    if task_id in order.implied:
        _set_order(draft, replace(order, implied={**order.implied, task_id: ()}))


@rule.register
def _ordered(command: ListOrdered, draft: Draft) -> None:
    schedule = ordering.schedule(draft.state, command.order.tasks)
    if isinstance(schedule, str):
        _failed(OrderingFailed(schedule), draft)
        return
    chain_before = len(draft.tasks.ranking.longest_chain())
    draft.put(*(replace(draft.tasks[id], depends_on=tuple(needs)) for id, needs in schedule.needs.items()))
    for answer in command.order.tasks:
        _take_findings(draft, answer)
    for first, *others in schedule.groups:
        draft.put(replace(draft.tasks[first], lands_with_next=schedule.passes_on[first]))
        draft.put(*(draft.tasks[id].joined(first) for id in others))
    plan = draft.state.plan.with_findings(command.order.map, command.order.common_files, draft.state.tip)
    draft.state = replace(draft.state, plan=plan)
    _set_order(draft, OpenOrder())
    queue.refresh_all(draft)

    chain = count(len(draft.tasks.ranking.longest_chain()), "task")
    line = f"The planner has ordered the list. Its longest chain has {chain}, and had {chain_before} in the file."
    if joined := sum(len(group) - 1 for group in schedule.groups):
        line += f" It has joined {count(joined, 'small task')} to others."
    draft.emit_session("session:noted", line)


@rule.register
def _failed(command: OrderingFailed, draft: Draft) -> None:
    _set_order(draft, OpenOrder())
    draft.warn(f"The list runs in the file's order, since the planner could not order it: {command.why}")


def _take_findings(draft: Draft, answer: OrderedTask) -> None:
    task = draft.tasks[answer.id]
    estimate = answer.estimate if task.estimate is None else task.estimate
    draft.put(replace(task, estimate=estimate, files=task.files or tuple(answer.files)))


def _set_order(draft: Draft, order: OpenOrder) -> None:
    draft.state = replace(draft.state, plan=replace(draft.state.plan, order=order))
