"""What each role is told after its own prompt, so that an agent with no memory knows its job.

What all of a session's briefs share comes first.
"""

from loki.contract.status import TaskStatus
from loki.contract.text import clip, one_line
from loki.core import names, queries
from loki.core.state import PlanWanted, RequirementRecord
from loki.core.task import Landed, NeedsTurn, Origin, TaskRecord
from loki.prompts import parts
from loki.prompts.text import block, bullets, join, template
from loki.store.memory import Memory

_PLAN_TEXTS = {PlanWanted.REQUEST: "plan_request", PlanWanted.REPLAN: "replan"}


def worker(memory: Memory, task_id: str | None) -> str:
    """With no task, what the agent of a follow-up would be told."""
    task = memory.state.tasks[task_id] if task_id else None
    return join(
        parts.spec(memory, parts.WORKER_SPEC_CHARS),
        parts.checks(memory),
        parts.requests(memory, but_task=task_id),
        parts.guidance(memory, queries.notes_for(memory.state, task_id or "")),
        parts.earlier_work(memory, task.depends_on if task else ()),
        _assignment(memory, task) if task else None,
    )


def planner(memory: Memory) -> str:
    state = memory.state
    if state.plan.wanted is PlanWanted.REPLAN:
        existing = [f"{task.id} ({task.status}): {task.title}\n{task.description}" for task in state.tasks]
    else:
        existing = [f"{task.id}: {one_line(task.title, 80)}" for task in state.tasks if not task.archived]
    return join(
        parts.spec(memory, parts.READER_SPEC_CHARS),
        parts.checks(memory),
        parts.requests(memory),
        parts.guidance(memory, queries.notes_for(state, names.PLANNER)),
        parts.earlier_work(memory),
        block("existing_tasks", bullets(existing)),
        template(_PLAN_TEXTS[state.plan.wanted]) if state.plan.wanted in _PLAN_TEXTS else None,
    )


def reviewer(memory: Memory, requirements: list[RequirementRecord]) -> str:
    tasks = [task for task in memory.state.tasks if not task.archived]
    # Once its result is merged, the project is the user's to change, and the spec binds no more.
    spec_binds = any(task.origin is Origin.SPEC for task in tasks)
    doubts = [doubt for task in tasks for doubt in _doubts(task)]
    return join(
        parts.spec(memory, parts.READER_SPEC_CHARS) if spec_binds else None,
        parts.checks(memory),
        parts.requests(memory),
        parts.guidance(memory, queries.notes_for(memory.state, names.REVIEWER)),
        block("doubts", clip(bullets(doubts), 20_000)),
        block("requirements", bullets([f"{each.id}: {each.text}" for each in requirements])),
    )


def feedback(turn: NeedsTurn) -> str:
    """Why an agent gets another turn."""
    return join(turn.feedback, template("interrupted") if turn.interrupted else None)


def _assignment(memory: Memory, task: TaskRecord) -> str:
    words = join(f"Task {task.id}: {task.title}", task.description)
    if task.origin in (Origin.SPEC, Origin.REQUEST):  # the others quote a check or an agent
        words = memory.secrets.reveal(words)
    text = join(
        words,
        task.check and f"Its own check, which must pass: {memory.secrets.reveal(task.check)}",
        template("test_first") if task.lands_with_next else None,
        template("inherited") if task.progress.inherited else None,
    )
    return block("task", text)


def _doubts(task: TaskRecord) -> list[str]:
    doubts = []
    if task.status is TaskStatus.SKIPPED:
        doubts.append(f"Task {task.id} ({task.title}) was skipped. {queries.why_not_landed(task)}")
    if task.flags:
        doubts.append(f"Task {task.id} {'; '.join(task.flags)}. Its agent said: {clip(task.hand_over or '', 600)}")
    if isinstance(task.state, Landed) and task.attempts and task.attempts[-1].detail:
        doubts.append(f"Task {task.id} may be half done. {one_line(task.attempts[-1].detail)}")
    return doubts
