"""What the planner is told when it orders an imported list."""

from loki.contract.plan import CONTEXT
from loki.contract.text import clip, one_line
from loki.core import names, ordering, queries
from loki.core.state import State
from loki.core.task import TaskRecord
from loki.prompts import parts
from loki.prompts.text import block, bullets, join
from loki.store.memory import Memory

_ALL_TASKS_CHARS = 200_000


def brief(memory: Memory) -> str:
    state = memory.state
    tasks = ordering.waiting(state)[: ordering.MOST_TASKS]
    placed = [task for task in state.tasks if task.id not in state.plan.order.implied and task.binds]
    room = _ALL_TASKS_CHARS // (len(tasks) + len(placed))
    return join(
        parts.team(memory),
        parts.spec(memory, parts.READER_SPEC_CHARS),
        parts.checks(memory),
        parts.guidance(memory, queries.notes_for(state, names.PLANNER)),
        block("tasks_that_go_first", bullets([_wording(task, room) for task in placed[-ordering.MOST_TASKS :]])),
        block("tasks_to_order", bullets([_entry(state, task, room) for task in tasks])),
    )


def _wording(task: TaskRecord, room: int) -> str:
    """Of a task's surroundings only the headings are shown, since the spec has the rest."""
    own, _, surroundings = task.description.partition(CONTEXT)
    headings = surroundings.strip().partition("\n")[0]
    is_repeated = task.title.endswith("…") and own.startswith(task.title[:-1])
    lines = [None if is_repeated else task.title, clip(own.strip(), room)]
    if headings:
        lines.append(f"(under: {one_line(headings, 200)})")
    return f"{task.id}: " + "\n".join(filter(None, lines))


def _entry(state: State, task: TaskRecord, room: int) -> str:
    lines = [_wording(task, room)]
    if needs := ordering.binding(state, task):
        lines.append(f"(always after: {', '.join(needs)})")
    if closer := state.plan.order.closers.get(task.id):
        lines.append(f"(test-first: its checks may stay red until {closer})")
    return "\n".join(lines)
