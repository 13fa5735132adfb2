"""What each role is told after its own prompt, so that an agent with no memory knows its job.

What is the same for all workers stands apart, in `shared`, so that a provider can cache it.
"""

from loki.contract.text import clip, count, one_line, some
from loki.core import names, queries, roles
from loki.core.progress import NeedsTurn
from loki.core.requirement import Topic
from loki.core.state import Need, PlanWanted, State
from loki.core.task import Author, Mending, Origin, Running, TaskRecord
from loki.prompts import parts
from loki.prompts.text import block, bullets, join, template
from loki.store.memory import Memory

_MOST_OTHER_TASKS = 20
_MOST_FILES = 40
_PLAN_TEXTS = {PlanWanted.REQUEST: "plan_request", PlanWanted.REPLAN: "replan"}


def shared(role: roles.RoleSpec[object], memory: Memory, common_files: str) -> str:
    """The role's prompt and all else that stays the same from agent to agent. Empty for a role that few agents have."""
    if role is not roles.WORKER:
        return ""
    return join(
        template(role.prompt),
        parts.spec_text(memory, parts.WORKER_SPEC_CHARS),
        block("planner_assumptions", bullets(list(memory.state.plan.assumptions))),
        parts.repository_map(memory),
        common_files,
    )


def worker(memory: Memory, task_id: str | None) -> str:
    """With no task, what the agent of a follow-up would be told."""
    task = memory.state.tasks[task_id] if task_id else None
    return join(
        # Claude Code puts a hash of a prompt's first words before the shared text, so those words never vary.
        template("worker_opening"),
        parts.attachments(memory),
        parts.checks(memory),
        parts.requests(memory, but_task=task_id),
        parts.bounded_guidance(memory, queries.notes_for(memory.state, task_id or "")),
        parts.earlier_work(memory, task.depends_on if task else ()),
        _other_tasks(memory.state, task_id),
        _assignment(memory, task) if task else None,
    )


def planner(memory: Memory) -> str:
    state = memory.state
    if state.plan.wanted is PlanWanted.REPLAN:
        existing = [f"{task.id} ({task.status}): {task.title}\n{task.description}" for task in state.tasks]
    else:
        existing = [f"{task.id}: {one_line(task.title, 80)}" for task in state.tasks if task.binds]
    return join(
        parts.team(memory),
        parts.spec(memory, parts.READER_SPEC_CHARS),
        parts.checks(memory),
        parts.requests(memory),
        parts.guidance(memory, queries.notes_for(state, names.PLANNER)),
        parts.earlier_work(memory),
        block("existing_tasks", bullets(existing)),
        template(_PLAN_TEXTS[state.plan.wanted]) if state.plan.wanted in _PLAN_TEXTS else None,
    )


def mender(memory: Memory, task_ids: tuple[str, ...], needs: tuple[Need, ...]) -> str:
    state = memory.state
    requirements = [f"{each.id}: {each.text}" for each in state.requirements if each.topic is Topic.PLAN]
    troubles = [_trouble_with(state.tasks[id]) for id in task_ids]
    troubles += [f"Task {each.task_id} has found work that no task covers: {each.words}" for each in needs]
    tasks = [_as_planned(task) for task in state.tasks if task.binds]
    return join(
        parts.spec(memory, parts.READER_SPEC_CHARS),
        parts.checks(memory),
        block("checks_that_you_may_replace", bullets(list(state.plan.commands))),
        parts.requests(memory),
        parts.guidance(memory, queries.notes_for(state, names.PLANNER)),
        parts.earlier_work(memory),
        block("planned_requirements", bullets(requirements)),
        block("existing_tasks", clip(bullets(tasks), parts.READER_SPEC_CHARS)),
        block("trouble", join(*troubles)),
    )


def feedback(turn: NeedsTurn) -> str:
    """Why an agent gets another turn."""
    return join(turn.feedback, template("interrupted") if turn.interrupted else None)


def _assignment(memory: Memory, task: TaskRecord) -> str:
    joined = memory.state.tasks.joined_to(task.id)
    words = join(*(join(f"Task {each.id}: {each.title}", each.description) for each in (task, *joined)))
    files = list(dict.fromkeys(path for each in (task, *joined) for path in each.files))
    if task.origin in (Origin.SPEC, Origin.REQUEST):  # the others quote a check or an agent
        words = memory.secrets.reveal(words)
    text = join(
        template("joined") if joined else None,
        words,
        template("task_files", paths=some(files, _MOST_FILES)) if files else None,
        task.check and f"Its own check, which must pass: {memory.secrets.reveal(task.check)}",
        template("test_first") if task.lands_with_next else None,
        template("inherited") if task.progress.inherited else None,
    )
    return block("task", text)


def _other_tasks(state: State, own_id: str | None) -> str:
    """The open tasks nearest to the agent's own, so that it neither does their work nor reports it as missing."""
    others = [task for task in state.tasks if task.is_open and own_id not in (task.id, task.joined_to or task.id)]
    others.sort(key=lambda task: not (isinstance(task.state, Running) or own_id in task.depends_on))
    lines = [f"{task.id}: {one_line(task.title, 100)}" for task in others[:_MOST_OTHER_TASKS]]
    if len(others) > len(lines):
        lines.append("and more")
    return block("other_tasks", bullets(lines))


def _as_planned(task: TaskRecord) -> str:
    """A task that can no longer be changed is only named."""
    heading = f"{task.id} ({task.state.tag}): {task.title}"
    if task.is_settled:
        return heading
    lines = [heading, task.description, f"dependsOn: {', '.join(task.depends_on) or 'nothing'}"]
    if task.joined_to:
        lines.append(f"The agent of {task.joined_to} does it too, unless you change it.")
    if task.written_by is not Author.PLANNER:
        lines.append("Its wording is not yours, and stays.")
    if task.check:
        whose = "yours" if task.check_by is Author.PLANNER else "not yours, and stays"
        lines.append(f"check ({whose}): {task.check}")
    return "\n".join(filter(None, lines))


def _trouble_with(task: TaskRecord) -> str:
    error = task.state.error if isinstance(task.state, Mending) else ""
    return join(
        f"Task {task.id} cannot go on as it is, after {count(len(task.attempts), 'attempt')}:",
        error,
        task.last_words and f"Its agent's last message:\n{task.last_words}",
    )
