"""Brings a session's tasks in line with an edited spec. Landed work stays."""

from loki.contract.plan import TaskFile
from loki.contract.status import TaskStatus
from loki.contract.text import some
from loki.engine.board import Board
from loki.engine.commands import Commands
from loki.engine.ledger import Ledger
from loki.engine.records import DROPPED, record_of
from loki.store.state import TaskRecord

_TAKEN_OVER = ("title", "description", "check", "estimate", "priority", "provider")


def apply(ledger: Ledger, board: Board, file: TaskFile) -> str:
    """Returns a line on what is added, changed and dropped."""
    old = {task.id: task for task in ledger.state.tasks if task.progress.origin == "spec"}
    wanted = [record_of(spec, ledger.session.id, ledger.secrets.conceal) for spec in file.tasks]
    matches = _match(wanted, old)
    ids: dict[str, str] = {}
    added: list[str] = []
    changed: list[str] = []
    reopened = []
    for spec, new in zip(file.tasks, wanted, strict=True):
        task = matches.get(new.id)
        differs = bool(task and (task.title, task.description, task.check) != (new.title, new.description, new.check))
        if not task or (differs and (task.status is TaskStatus.COMPLETED or task.progress.held)):
            # What has landed is changed by a further task.
            id = ledger.unused_id(new.id[:90]) if new.id in ledger.tasks else new.id
            (changed if task else added).append(id)
            task = ledger.add_task(spec.model_copy(update={"id": id}))
        elif task.status is not TaskStatus.COMPLETED:
            for name in _TAKEN_OVER:
                setattr(task, name, getattr(new, name))
            if differs:
                changed.append(task.id)
                task.progress.briefed, task.progress.finished_tree, task.question = False, None, None
            if (differs and not task.status.open and not task.progress.blocked_by) or task.error == DROPPED:
                reopened.append(task)
        ids[new.id] = task.id
    for task in ledger.state.tasks:
        task.depends_on = [] if task.progress.origin == "spec" else task.depends_on
    for new in wanted:
        ledger.tasks[ids[new.id]].depends_on = [ids[each] for each in new.depends_on]
    ledger.state.requirements = []
    for requirement in file.requirements:
        ledger.add_requirement(requirement.model_copy(update={"tasks": [ids.get(id, id) for id in requirement.tasks]}))
    commands = Commands(ledger, board)
    commands.reopen(reopened)
    kept, dropped = set(ids.values()), []
    for task in old.values():
        if task.id in kept:
            continue
        if task.status is TaskStatus.COMPLETED:
            task.progress.archived = True  # the reviewer no longer holds the result against it
        elif task.error != DROPPED and not task.progress.carrier:
            commands.skip(task.id, DROPPED)
            dropped.append(task.id)
    parts = {"added": added, "changed": changed, "dropped": dropped}
    return "Replanned: " + "; ".join(f"{name} {some(found, 20) or 'nothing'}" for name, found in parts.items()) + "."


def _match(wanted: list[TaskRecord], old: dict[str, TaskRecord]) -> dict[str, TaskRecord]:
    """By title first, since the ids of a plain checklist shift when a line is added."""
    matches: dict[str, TaskRecord] = {}
    free = dict(old)
    for key in (
        lambda task: (task.title, task.description),
        lambda task: task.title,
        lambda task: task.id,
    ):
        candidates: dict[object, list[TaskRecord]] = {}
        for task in free.values():
            candidates.setdefault(key(task), []).append(task)
        for new in wanted:
            if new.id not in matches and (same := candidates.get(key(new))):
                matches[new.id] = free.pop(same.pop(0).id)
    return matches
