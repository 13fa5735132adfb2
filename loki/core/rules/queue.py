"""Keeps each waiting task's state true to the tasks that it depends on."""

from dataclasses import replace

from loki.contract.plan import TaskSpec
from loki.contract.text import one_line
from loki.core.queries import before_new_work, why_not_landed
from loki.core.rules.draft import Draft
from loki.core.task import Author, Blocked, Failed, Held, Queued, Skipped, SkipReason, TaskRecord, Waiting

TITLE_CHARS = 2000


def record_of(spec: TaskSpec, draft: Draft, author: Author) -> TaskRecord:
    assert spec.id
    return TaskRecord(
        id=spec.id,
        title=one_line(spec.title, TITLE_CHARS) or spec.id,
        created_at=draft.now,
        description=spec.description,
        depends_on=tuple(dict.fromkeys(spec.depends_on)),
        priority=spec.priority,
        estimate=spec.estimate,
        files=tuple(spec.files),
        check=spec.check,
        provider=spec.provider,
        model=spec.model,
        lands_with_next=spec.lands_with_next,
        check_by=author,
        written_by=author,
        since=before_new_work(draft.state),
    )


def add(draft: Draft, task: TaskRecord) -> None:
    """Add a task that no plan has."""
    draft.put(task)
    draft.emit_task("task:added", task.id, f"added: {task.title}")
    _refresh(draft, task.id)


def reopen(draft: Draft, task_ids: list[str]) -> None:
    """Reopen tasks, with their files and a fresh set of attempts. Their dependents follow."""
    for task_id in task_ids:
        task = draft.tasks[task_id]
        progress = replace(task.progress, failure_digest=None, free_attempts=len(task.attempts), joined_to=None)
        attempts = task.attempts
        if task.attempt_is_open:
            attempts = (*attempts[:-1], attempts[-1].model_copy(update={"ended_at": draft.now}))
        draft.put(replace(task, progress=progress, attempts=attempts))
        draft.move(task_id, Waiting())
        draft.emit_task("task:reopened", task_id, "reopened")
        draft.mark_untested()
    refresh_all(draft)


def skip(draft: Draft, task_id: str, reason: SkipReason, words: str = "") -> None:
    """Skip a task. Held work that it carried is free for another to take."""
    draft.move(task_id, Skipped(draft.now, reason, words))
    draft.emit_task("task:skipped", task_id, why_not_landed(draft.tasks[task_id]) or "")
    for task in draft.tasks.having(Held):
        if task.carrier == task_id:
            draft.put(replace(task, state=Held(None)))


def refresh_all(draft: Draft) -> None:
    for task_id in draft.tasks.ranking.dependencies_first:
        _refresh(draft, task_id)


def refresh_dependents(draft: Draft, task_id: str) -> None:
    """All that a plain landing needs. It costs only as much as the task has dependents."""
    for dependent in draft.tasks.ranking.dependents[task_id]:
        _refresh(draft, dependent)


def _refresh(draft: Draft, task_id: str) -> None:
    task = draft.tasks[task_id]
    if not isinstance(task.state, Waiting | Queued | Blocked):
        return
    if task.joined_to and not _stays_joined(draft, task, task.joined_to):
        task = task.joined(None)
        draft.put(task)
    holders = [draft.tasks.holder(id) for id in task.depends_on]
    needed = [holder for holder in holders if holder.id != task_id]
    if blocker := _blocker(needed):
        _block(draft, task, blocker)
        return
    if isinstance(task.state, Blocked):
        draft.move(task_id, Waiting())
    is_ready = all(isinstance(each.state, Held) or not each.is_open for each in needed)
    target = Queued() if is_ready and not task.progress.visited and not task.joined_to else Waiting()
    if draft.tasks[task_id].state != target:
        draft.move(task_id, target)


def _stays_joined(draft: Draft, task: TaskRecord, first: str) -> bool:
    """A joined task gets its own agent once its group has ended without it, or it needs work that the group lacks."""
    holder = draft.tasks.holder(first)
    if holder.is_settled:
        return False
    awaited = {draft.tasks.holder(id).id for id in (first, *draft.tasks[first].depends_on)}
    needed = [draft.tasks.holder(id) for id in task.depends_on]
    return all(each.is_settled or each.id in awaited for each in needed)


def _blocker(needed: list[TaskRecord]) -> str | None:
    for task in needed:
        if isinstance(task.state, Failed):
            return task.id
        if isinstance(task.state, Blocked):
            return task.state.by
    return None


def _block(draft: Draft, task: TaskRecord, blocker: str) -> None:
    if isinstance(task.state, Blocked):
        draft.put(replace(task, state=replace(task.state, by=blocker)))
        return
    draft.move(task.id, Blocked(draft.now, blocker))
    draft.emit_task("task:skipped", task.id, f"skipped, since {blocker} failed")
