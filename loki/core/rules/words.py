"""The user's words: a spec, a request or a note. Each goes to the conversation before the state shows it."""

from dataclasses import replace
from datetime import datetime

from loki.contract.conversation import Kind
from loki.contract.text import clip, one_line
from loki.core.commands import session as commands
from loki.core.effects import Forget, Remember
from loki.core.rules import queue
from loki.core.rules.draft import Draft, rule
from loki.core.rules.recovery import archive_settled
from loki.core.state import NoteRecord, PlanWanted, Testing
from loki.core.task import Asking, Origin, TaskRecord, Waiting

_NOTE_CHARS = 1000


def hear(draft: Draft, kind: Kind, text: str, task_id: str | None = None) -> None:
    draft.effects.append(Remember(kind, text, task_id))
    _heard(commands.Heard(kind, text, task_id, draft.now), draft)


def forget(draft: Draft) -> None:
    """Clear the conversation, and all that came from it. Tasks and commits stay."""
    draft.effects.append(Forget())
    plan = replace(draft.state.plan, wanted=None)
    draft.state = replace(draft.state, entries_seen=0, notes=(), requirements=(), plan=plan)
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


def _take_note(draft: Draft, text: str, task_id: str | None, at: datetime) -> None:
    notes = draft.state.notes
    note = NoteRecord(f"note-{len(notes) + 1}", clip(text, _NOTE_CHARS), task_id, at)
    draft.state = replace(draft.state, notes=(*notes, note))
    if task_id and task_id in draft.tasks and isinstance(draft.tasks[task_id].state, Asking):
        draft.move(task_id, Waiting())
        queue.refresh_all(draft)


def _take_request(draft: Draft, text: str, task_id: str | None) -> None:
    """The verdicts so far were on a result that will now change."""
    state = draft.state
    requirements = tuple(replace(each, met=None, evidence=None) for each in state.requirements)
    named = state.checks.named and tuple(replace(check, passed=None) for check in state.checks.named)
    testing = Testing(reviewed=state.testing.reviewed)
    draft.state = replace(state, requirements=requirements, checks=replace(state.checks, named=named), testing=testing)
    if task_id:
        title = one_line(text.split("\n")[0], 72)
        description = "" if title == text else text
        queue.add(draft, TaskRecord(task_id, title, draft.now, description, origin=Origin.REQUEST))
    else:
        plan = replace(state.plan, wanted=state.plan.wanted or PlanWanted.REQUEST)
        draft.state = replace(draft.state, plan=plan)
