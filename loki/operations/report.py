"""Accounts of a session that are worked out from its records: the report, and the next agent's context."""

from pathlib import Path
from typing import TYPE_CHECKING

from loki.contract.report import Report
from loki.contract.status import SessionStatus, TaskStatus
from loki.contract.text import count, one_line, some
from loki.engine.halt import RESUME
from loki.operations import observe
from loki.repository.git import Git
from loki.store.home import SessionFiles
from loki.store.state import State

if TYPE_CHECKING:
    from loki.contract.conversation import ContextResponse


def build(stored: State) -> Report:
    return Report(
        **dict(observe.overview(stored)),
        requirements=stored.requirements,
        unproved=_unproved(stored),
        delivered=stored.delivery.done,
        next_commands=_next_commands(stored),
    )


def _unproved(stored: State) -> list[str]:
    found = []
    landed = [task for task in stored.tasks if task.status is TaskStatus.COMPLETED]
    if not stored.checks and (unchecked := [task.id for task in landed if not task.check]):
        found.append(f"{count(len(unchecked), 'task')} landed unchecked, with no check to run: {some(unchecked)}.")
    for check in stored.checks or []:
        if check.old_failures:
            found.append(f"`{check.command}` still has the failures it had on the base: {some(check.old_failures, 5)}.")
        elif check.gate == "not-yet":
            found.append(f"`{check.command}` has never passed.")
    if stored.to_plan == "request":
        found.append("The last follow-up has not been planned yet.")
    if landed and stored.tested != stored.tip:
        found.append("The result has not passed the final checks and the review.")
    elif landed and not stored.reviewed:
        found.append("No reviewer has held the result against the spec.")
    found += [f"{each.id} is not met: {one_line(each.text, 100)}" for each in stored.requirements if each.met is False]
    for task in stored.tasks:
        if task.status is TaskStatus.SKIPPED and not task.progress.blocked_by:
            found.append(f"Task {task.id} did not land. {one_line(task.error or '')}")
        elif task.flags and task.status is TaskStatus.COMPLETED:
            found.append(f"{task.id} weakened what checks it: it {'; '.join(task.flags)}.")
    for note in stored.notes:
        if "delivered" not in note.receipts.values():
            found.append(f"No agent has had {note.id}: {one_line(note.text, 80)}")
    return found


def _next_commands(stored: State) -> list[str]:
    session = stored.session
    if not session.status.ended:
        return ["loki status --watch"]
    if session.status is not SessionStatus.COMPLETED:
        return [
            *["loki resume"] * (session.next_step == RESUME),
            *["loki diff"] * bool(session.completed_tasks),
            "loki report",
        ]
    unmerged = stored.tip != session.base_commit and not stored.delivery.merge_into and not _is_merged(stored)
    return [*["loki diff", "loki merge"] * unmerged, "loki report", 'loki prompt "..."']


def _is_merged(stored: State) -> bool:
    root = Path(stored.session.repository)
    return root.is_dir() and Git(root).contains("HEAD", stored.tip)


def context(files: SessionFiles) -> "ContextResponse":
    from loki.contract.conversation import ContextResponse
    from loki.engine.agents import briefing
    from loki.engine.records.memory import Memory
    from loki.engine.records.order import Order
    from loki.store.conversation import CHARS_PER_TOKEN, Conversation
    from loki.store.secrets import Secrets

    stored = observe.read(files)
    secrets = Secrets()
    memory = Memory(files, stored, Conversation(files.conversation), secrets)
    rank = Order(stored.tasks).rank
    waiting = [task for task in stored.tasks if task.status.open and task.status is not TaskStatus.RUNNING]
    task = min(waiting, key=lambda task: (task.status is not TaskStatus.QUEUED, rank[task.id]), default=None)
    if stored.to_plan:
        task, prompt = None, briefing.planner(memory)
    else:
        prompt = briefing.join(briefing.worker(memory, task), task.progress.feedback if task else None)
    return ContextResponse(
        session_id=files.id,
        task_id=task and task.id,
        prompt=secrets.mask(prompt),
        chars=len(prompt),
        estimated_tokens=len(prompt) // CHARS_PER_TOKEN,
        messages=memory.conversation.messages(),
        tools=stored.tools,
    )
