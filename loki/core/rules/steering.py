"""The user's requests. Each does the same whether a supervisor carries it out or the command itself."""

from dataclasses import replace

from loki.contract import graph, requests
from loki.contract.errors import ErrorCode, LokiError, conflict, invalid
from loki.contract.status import SessionStatus
from loki.contract.text import command_line, one_line, some
from loki.core import public
from loki.core.life import RESUME, Active, Paused, Stopping
from loki.core.rules import ordering, queue, words
from loki.core.rules.agents import sign
from loki.core.rules.draft import Draft, rule
from loki.core.rules.session import set_working
from loki.core.task import Asking, Author, Blocked, Failed, Held, Landed, Running, SkipReason, TaskRecord


@rule.register
def _inject(request: requests.InjectInputRequest, draft: Draft) -> str:
    _require_unfinished(draft)
    task = None if request.task_id is None else draft.state.find_task(request.task_id)
    task_id = task.id if task else None
    text = request.input
    if request.context:
        text += f"\n\nContext: {request.context}"
    if task and isinstance(task.state, Landed) and task.binds:
        text = f"About the work of task {task.id} ({task.title}): {text}"
        task = task_id = None
    elif task:
        _require_steerable(task)
        if isinstance(task.state, Asking):
            text = f"Q: {task.state.question}\nA: {text}"
    elif draft.state.plan.questions:
        text = f"Q: {' '.join(draft.state.plan.questions)}\nA: {text}"

    words.hear(draft, "guidance", text, task_id)
    note = draft.state.notes[-1]
    receivers = [running.id for running in draft.tasks.having(Running) if task_id in (None, running.id)]
    for receiver in receivers:
        sign(draft, note.id, receiver, "queued")
    draft.emit("input:received", f"note: {one_line(note.text)}", noteId=note.id, taskId=task_id)
    if task and isinstance(task.state, Failed):
        queue.reopen(draft, [task.id])
    return _where_the_note_goes(draft, task_id, receivers, request.wait)


@rule.register
def _follow_up(request: requests.FollowUpRequest, draft: Draft) -> str:
    task_id = draft.tasks.unused_id("prompt")
    words.hear(draft, "request", request.text, task_id)
    return f"Added task {task_id} to session {draft.state.session.id}."


@rule.register
def _retry(request: requests.LocalRetryRequest, draft: Draft) -> str:
    if request.check and request.task_id is None:
        raise invalid("A new check needs the task that it is for.", "Run `loki retry TASK --check CMD`.")
    _require_unfinished(draft)
    if request.task_id is None:
        return _retry_all(draft)
    task = draft.state.find_task(request.task_id)
    if isinstance(task.state, Landed) or (task.is_open and not request.check):
        raise conflict(f"Task {task.id} is {task.status}, not failed.", "See `loki tasks`.")
    if request.check:
        draft.put(replace(task, check=request.check, check_by=Author.USER, check_passed_before=None))
    if request.check and isinstance(task.state, Asking) and task.state.about_check:
        queue.reopen(draft, [task.id])
        return then_resume(draft, f"Changed the check of {task.id}.")
    if task.is_open:
        return f"Changed the check of {task.id}."
    cause = task.state.by if isinstance(task.state, Blocked) else task.id
    queue.reopen(draft, [cause])
    return then_resume(draft, f"Reopened {cause}.")


@rule.register
def _skip(request: requests.SkipRequest, draft: Draft) -> str:
    task = draft.state.find_task(request.task_id)
    if isinstance(task.state, Landed):
        raise conflict(
            f"Task {task.id} has landed already.", f"`{command_line('loki', 'undo', task.id)}` takes it out."
        )
    holder = draft.tasks.holder(task.id)
    if holder.id != task.id and holder.started_at:
        raise conflict(f"The work of {task.id} is part of {holder.id} now.", f"Skip or steer {holder.id} instead.")
    if task.is_settled:
        return f"Task {task.id} is skipped already."
    queue.skip(draft, task.id, SkipReason.USER)
    queue.refresh_all(draft)
    return then_resume(draft, f"Skipped {task.id}; what depends on it goes on.")


@rule.register
def _edit(request: requests.EditTaskRequest, draft: Draft) -> str:
    task = draft.state.find_task(request.task_id)
    if isinstance(task.state, Running | Held) or task.is_settled:
        raise conflict(f"Task {task.id} is {task.status} and cannot be edited.", "Use `loki inject --task`.")
    if request.title is not None:
        task = replace(task, title=one_line(request.title, queue.TITLE_CHARS))
        if not task.title:
            raise invalid("The title is blank.", "Give one.")
    if request.description is not None:
        task = replace(task, description=request.description)
    if request.priority is not None:
        task = replace(task, priority=request.priority)
    if request.depends_on is not None:
        task = replace(task, depends_on=tuple(dict.fromkeys(request.depends_on)))
        ordering.state_dependencies(draft, task.id)
    draft.put(replace(task, progress=task.progress.unbriefed()))
    if problem := graph.problem([(each.id, each.depends_on) for each in draft.tasks]):
        raise invalid(f"With that change {problem}.", "Give other dependencies.")
    draft.emit_task("task:edited", task.id, "edited")
    queue.refresh_all(draft)
    return f"Edited {task.id}."


@rule.register
def _reset(request: requests.ResetRequest, draft: Draft) -> str:
    if not draft.state.status.ended:
        raise conflict("The session is running, and its agents need the conversation.", "Run `loki stop` first.")
    words.forget(draft)
    draft.emit_session("session:reset", "the conversation was cleared")
    return "Cleared the conversation. The commits stay."


@rule.register
def _stop(request: requests.StopRequest, draft: Draft) -> str:
    """A live supervisor halts on this request, and reports each step of that itself."""
    session_id = draft.state.session.id
    if draft.state.status.ended:
        return f"Session {session_id} has ended already."
    return f"Stopped session {session_id}; all work is kept. {RESUME}"


@rule.register
def _pause(request: requests.PauseRequest, draft: Draft) -> str:
    state = draft.state
    paused = Paused(frozen=not request.drain)
    if isinstance(state.life, Active):
        draft.move_session(paused)
    elif isinstance(state.life, Paused):
        if request.drain or state.life.frozen:
            return "The session is paused already."
        draft.state = replace(state, life=paused)
    elif isinstance(state.life, Stopping):
        raise conflict("The session is ending.", "See `loki status`.")
    else:
        cause = f"Session {state.session.id} is {state.status}, so there is nothing to pause."
        raise conflict(cause, "See `loki status`.")
    if paused.frozen:
        set_working(draft, False)
    reason = public.reason(draft.state) or ""
    draft.emit_session("session:paused", reason)
    return f"{reason} {RESUME}"


@rule.register
def _unpause(request: requests.UnpauseRequest, draft: Draft) -> str:
    session_id = draft.state.session.id
    if not isinstance(draft.state.life, Paused):
        cause = f"Session {session_id} is running already."
        raise LokiError(ErrorCode.SESSION_ALREADY_RUNNING, cause, "Watch it with `loki status --watch`.")
    draft.move_session(Active())
    set_working(draft, True)
    draft.emit_session("session:resumed", "resumed")
    return f"Resumed session {session_id}."


def then_resume(draft: Draft, message: str) -> str:
    return f"{message} {RESUME}" if draft.state.status.ended else message


def _retry_all(draft: Draft) -> str:
    agents = draft.state.agents
    was_limited = any(cooldown.until > draft.now for cooldown in agents.cooldowns)
    draft.state = replace(draft.state, agents=replace(agents, cooldowns=()))
    if failed := [task.id for task in draft.tasks.having(Failed)]:
        queue.reopen(draft, failed)
        return then_resume(draft, f"Reopened {some(failed)}.")
    if was_limited:
        return then_resume(draft, "Providers that were limited are tried again.")
    raise conflict("No task has failed.", "See `loki status`.")


def _require_unfinished(draft: Draft) -> None:
    if draft.state.status is SessionStatus.COMPLETED:
        raise conflict(f"Session {draft.state.session.id} is completed.", 'Follow it up with `loki prompt "..."`.')


def _require_steerable(task: TaskRecord) -> None:
    if task.is_settled:
        raise conflict(f"Task {task.id} is {task.status} already.", "Use `loki prompt` to ask for a change.")
    if isinstance(task.state, Held):
        raise conflict(f"The work of {task.id} passes to a later task.", "Send the note without `--task`.")


def _where_the_note_goes(draft: Draft, task_id: str | None, receivers: list[str], wait: bool) -> str:
    sentences = [f"Stored and queued for {some(receivers)}." if receivers else "Stored."]
    if task_id is None:
        sentences.append("Every later agent gets it.")
        if draft.state.notes[-1].needs_task:
            sentences.append("A task applies it to the work that has landed.")
    elif not receivers:
        sentences.append(f"{task_id} gets it on its next turn.")
    if asking := draft.tasks.having(Asking):
        flag = command_line("--task", asking[0].id)
        sentences.append(f"{asking[0].id} still waits for an answer, which needs `{flag}`.")
    if wait and draft.state.status.ended:
        sentences.append("No agent is at work, so there is nothing to wait for.")
    return then_resume(draft, " ".join(sentences))
