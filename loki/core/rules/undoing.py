"""`loki undo`: a task of its own takes a landed commit out again."""

from dataclasses import replace

from loki.contract.errors import conflict
from loki.contract.requests import UndoRequest
from loki.contract.text import command_line, one_line, some
from loki.core import undoing
from loki.core.progress import Challenge, Progress
from loki.core.rules import queue, review, words
from loki.core.rules.draft import Draft, rule
from loki.core.task import Landed, Origin, SkipReason, TaskRecord

_JOB = (
    "Loki has reverted commit {commit} in this folder. Make the rest of the project work with that, "
    "and keep what other tasks have built. Do not reverse the revert."
)


@rule.register
def _undo(request: UndoRequest, draft: Draft) -> str:
    task = draft.state.find_task(request.task_id)
    commit = _commit_to_undo(draft, task)
    ids = tuple(each.id for each in undoing.landed_together(draft.state, task))
    undo_id = review.unused_id(f"undo-{task.id}"[:90], (each.id for each in draft.tasks))
    title = one_line(_title(draft, task), 100)
    wish = _wish(task, ids)
    words.hear(draft, "request", f"{title}\n{wish}", undo_id)
    added = replace(
        draft.tasks[undo_id],
        title=title,
        description=f"{wish} {_JOB.format(commit=commit[:12])}",
        priority=min(each.priority for each in draft.tasks) - 1,
        check=_check_of(draft, _must_work(draft, task, ids)),
        origin=Origin.UNDO,
        undoes=ids,
        progress=Progress(challenges=(Challenge.WEAKENED,)),  # the task's own tests go with it
    )
    draft.put(added)
    if task.undoes:
        return f"Task {undo_id} brings back {some(list(task.undoes))}."
    sentences = [f"Task {undo_id} takes out {some(list(ids))} ({commit[:7]})."]
    if fixes := _drop_fixes(draft, ids):
        sentences.append(f"These were to complete that work, and are skipped: {some(fixes, 20)}.")
    return " ".join([*sentences, *_about_dependents(draft, ids)])


def _drop_fixes(draft: Draft, ids: tuple[str, ...]) -> list[str]:
    """A fix that the reviewer has asked for would build the work again."""
    fixes = [task.id for task in undoing.open_fixes(draft.state, ids)]
    for task_id in fixes:
        queue.skip(draft, task_id, SkipReason.USER)
    queue.refresh_all(draft)
    return fixes


def _must_work(draft: Draft, task: TaskRecord, ids: tuple[str, ...]) -> list[TaskRecord]:
    """What was built on the task must go on working, and what is brought back must work again."""
    brought_back = [draft.tasks[id] for id in task.undoes]
    return [*brought_back, *undoing.dependents(draft.state, ids)]


def _check_of(draft: Draft, tasks: list[TaskRecord]) -> str | None:
    """Join the checks of the landed tasks. One that later wishes may have overruled does not count."""
    landed = {task.id: task.state.at for task in draft.tasks if isinstance(task.state, Landed)}
    wishes = [landed[id] for id in landed if draft.tasks[id].origin in (Origin.REQUEST, Origin.NOTE)]
    checks = []
    for task in tasks:
        if task.id in landed and task.check and all(wish <= landed[task.id] for wish in wishes):
            checks.append(task.check)
    if len(set(checks)) > 1:
        return " && ".join(command_line("sh", "-c", check) for check in dict.fromkeys(checks))
    return checks[0] if checks else None


def _commit_to_undo(draft: Draft, task: TaskRecord) -> str:
    if not isinstance(task.state, Landed):
        next_step = "See `loki tasks`." if task.is_settled else f"`{command_line('loki', 'skip', task.id)}` drops it."
        raise conflict(f"Task {task.id} has not landed, so there is nothing to undo.", next_step)
    if task.undone_by:
        again = command_line("loki", "undo", task.undone_by)
        raise conflict(f"Task {task.id} is undone already.", f"`{again}` brings it back.")
    if task.origin is Origin.SYNC:
        raise conflict(f"Task {task.id} has brought in another branch.", "Revert those commits there.")
    if undoing.was_squashed(draft.state, task):
        cause = f"Task {task.id} no longer has a commit of its own: it was squashed with others."
        raise conflict(cause, "Use `loki prompt` to have it taken out.")
    if task.undoes and draft.tasks[task.undoes[0]].undoes:
        first = draft.tasks[task.undoes[0]].undoes[-1]
        raise conflict(f"Task {task.id} has brought {first} back.", f"Run `{command_line('loki', 'undo', first)}`.")
    earlier = undoing.latest_undo(draft.state, task.id)
    if earlier and not earlier.is_settled:
        see = command_line("loki", "tasks", earlier.id)
        raise conflict(f"Task {earlier.id} is to undo {task.id} already, and is {earlier.status}.", f"See `{see}`.")
    return task.state.commit


def _title(draft: Draft, task: TaskRecord) -> str:
    if task.undoes:
        wanted = draft.tasks[task.undoes[-1]]
        return f"Bring back {wanted.id}: {wanted.title}"
    return f"Undo {task.id}: {task.title}"


def _wish(task: TaskRecord, ids: tuple[str, ...]) -> str:
    """Every later agent reads this, the reviewer too."""
    if task.undoes:
        return f"The user wants the work of {some(list(task.undoes))} after all."
    return (
        f"The user no longer wants the work of {some(list(ids))}, whatever the spec says. "
        "Nobody is to build it again, or to report it as missing."
    )


def _about_dependents(draft: Draft, ids: tuple[str, ...]) -> list[str]:
    found = undoing.dependents(draft.state, ids)
    landed = [task.id for task in found if isinstance(task.state, Landed)]
    others = [task.id for task in found if task.id not in landed]
    sentences = []
    if landed:
        sentences.append(f"These depend on it and stay, so an agent may have to adapt them: {some(landed, 20)}.")
    if others:
        sentences.append(f"These depend on it and will be built without it: {some(others, 20)}.")
    return sentences or ["No task depends on it."]
