"""The user's words: a spec, a request or a note. Each goes to the conversation before the state shows it."""

from dataclasses import replace
from datetime import datetime

from loki.contract.conversation import Kind
from loki.contract.text import clip, one_line, some
from loki.core import queries
from loki.core.commands import session as commands
from loki.core.commands.plan import NotesTakenUp
from loki.core.effects import Forget, Remember
from loki.core.rules import queue
from loki.core.rules.draft import Draft, rule
from loki.core.rules.recovery import archive_settled
from loki.core.state import NoteRecord, PlanWanted, Testing
from loki.core.task import Asking, Landed, Origin, TaskRecord, Waiting

_NOTE_CHARS = 1000


def hear(draft: Draft, kind: Kind, text: str, task_id: str | None = None) -> None:
    draft.effects.append(Remember(kind, text, task_id))
    _heard(commands.Heard(kind, text, task_id, draft.now), draft)


def forget(draft: Draft) -> None:
    """Clear the conversation, and all that came from it. Tasks and commits stay."""
    draft.effects.append(Forget())
    plan = replace(draft.state.plan, wanted=None, questions=())
    draft.state = replace(draft.state, entries_seen=0, notes=(), requirements=(), retired=(), plan=plan)
    archive_settled(draft)
    for task in list(draft.tasks):
        if task.progress.conversation.id:
            conversation = replace(task.progress.conversation, id=None)
            draft.put_progress(task.id, replace(task.progress, conversation=conversation))


@rule.register
def _heard(command: commands.Heard, draft: Draft) -> None:
    draft.mark_untested()
    if command.kind == "guidance":
        _take_note(draft, command.text, command.task_id, command.at)
    elif command.kind == "request":
        _take_request(draft, command.text, command.task_id)


@rule.register
def _remembered(command: commands.Remembered, draft: Draft) -> None:
    draft.state = replace(draft.state, entries_seen=command.entry)


@rule.register
def _lost(command: commands.ConversationLost, draft: Draft) -> None:
    forget(draft)


@rule.register
def _notes_taken_up(command: NotesTakenUp, draft: Draft) -> None:
    """All notes that are waiting share one task. One that the reviewer has ruled on needs none."""
    state = draft.state
    judged = {each.id for each in state.requirements if each.judgement}
    waiting = [note.id for note in state.notes if note.needs_task and note.id not in judged]
    draft.state = replace(state, notes=tuple(replace(note, needs_task=False) for note in state.notes))
    has_one = any(task.origin is Origin.NOTE and task.is_open and not task.started_at for task in state.tasks)
    if waiting and not has_one:
        title = f"Apply {some(waiting)} to the work that has landed"
        task = TaskRecord(draft.tasks.unused_id("apply"), title, draft.now, command.description, origin=Origin.NOTE)
        queue.add(draft, replace(task, priority=min(each.priority for each in state.tasks) - 1))


def _take_note(draft: Draft, text: str, task_id: str | None, at: datetime) -> None:
    state = draft.state
    has_landed_work = any(task.binds for task in state.tasks.having(Landed))
    needs_task = task_id is None and has_landed_work and not state.plan.questions
    note = NoteRecord(f"note-{len(state.notes) + 1}", clip(text, _NOTE_CHARS), task_id, at, needs_task=needs_task)
    plan = state.plan if task_id else replace(state.plan, questions=())
    draft.state = replace(state, notes=(*state.notes, note), plan=plan)
    if task_id and task_id in draft.tasks and isinstance(draft.tasks[task_id].state, Asking):
        draft.move(task_id, Waiting())
        queue.refresh_all(draft)


def _take_request(draft: Draft, text: str, task_id: str | None) -> None:
    """New work gets its own rounds of repairs, fixes and mending."""
    state = draft.state
    named = state.checks.named and tuple(replace(check, passed=None) for check in state.checks.named)
    draft.state = replace(
        state,
        checks=replace(state.checks, named=named),
        testing=Testing(reviewed=state.testing.reviewed),
        plan=replace(state.plan, mends=0),
    )
    if task_id:
        title = one_line(text.split("\n")[0], 72)
        description = "" if title == text else text
        since = queries.before_new_work(state)
        queue.add(draft, TaskRecord(task_id, title, draft.now, description, origin=Origin.REQUEST, since=since))
    else:
        plan = replace(draft.state.plan, wanted=state.plan.wanted or PlanWanted.REQUEST, questions=())
        draft.state = replace(draft.state, plan=plan)
