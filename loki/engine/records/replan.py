"""Brings a session's tasks in line with an edited spec. Landed work stays."""

import re
from collections.abc import Callable, Hashable
from difflib import SequenceMatcher
from graphlib import TopologicalSorter
from pathlib import Path

from loki.contract.plan import CONTEXT, TaskFile
from loki.contract.status import TaskStatus
from loki.contract.text import some
from loki.engine.records.board import Board
from loki.engine.records.commands import Commands
from loki.engine.records.facts import DROPPED, record_of
from loki.engine.records.ledger import Ledger
from loki.store import config
from loki.store.state import TaskRecord

_TAKEN_OVER = ("title", "description", "check", "estimate", "priority", "provider")


def apply(ledger: Ledger, board: Board, file: TaskFile) -> str:
    """Returns a line on what is added, changed and dropped."""
    state = ledger.state
    planned = state.to_plan == "replan"
    old = [task for task in state.tasks if task.progress.origin == "spec"]
    wanted = [record_of(spec, ledger.session.id, ledger.secrets.conceal) for spec in file.tasks]
    matches = _match(wanted, old)
    ids: dict[str, str] = {}
    added: list[str] = []
    changed: list[str] = []
    reopened = []
    for spec, new in zip(file.tasks, wanted, strict=True):
        task = matches.get(new.id)
        reworded = bool(task and _words(task) != _words(new))
        if not task or (reworded and (task.status is TaskStatus.COMPLETED or task.progress.held)):
            # What has landed is changed by a further task.
            id = ledger.unused_id(new.id[:90]) if new.id in ledger.tasks else new.id
            (changed if task else added).append(id)
            task = ledger.add_task(spec.model_copy(update={"id": id}))
        elif task.status is not TaskStatus.COMPLETED:
            if planned and not reworded:  # the planner is not shown the checks, so it cannot repeat them
                new.check = task.check
            differs = reworded or task.check != new.check
            _take_over(task, new, differs)
            if differs or task.error == DROPPED:
                (added if task.error == DROPPED else changed).append(task.id)
                reopened += [task] * (not task.status.open and not task.progress.blocked_by)
        ids[new.id] = task.id
    for task in old:
        task.depends_on = []
    _connect(ledger, {ids[new.id]: [ids[each] for each in new.depends_on] for new in wanted})
    state.requirements = []
    for requirement in file.requirements:
        ledger.add_requirement(requirement.model_copy(update={"tasks": [ids.get(id, id) for id in requirement.tasks]}))
    commands, kept = Commands(ledger, board), set(ids.values())
    commands.reopen(reopened)
    dropped = _drop(commands, [task for task in old if task.id not in kept])
    if not planned:
        changed += _take_commands(ledger, file)
    parts = {"added": added, "changed": changed, "dropped": dropped}
    said = "; ".join(f"{name} {some(found, 20) or 'nothing'}" for name, found in parts.items())
    return f"The new plan has {said}."


def _words(task: TaskRecord) -> tuple[str, str]:
    return task.title, " ".join(re.sub(r"- \[.\] ", "- ", task.description.partition(CONTEXT)[0]).split())


def _take_over(task: TaskRecord, new: TaskRecord, differs: bool) -> None:
    for name in _TAKEN_OVER:
        setattr(task, name, getattr(new, name))
    task.progress.lands_with_next = new.progress.lands_with_next
    if differs:
        task.progress.briefed, task.progress.finished_tree, task.question = False, None, None


def _connect(ledger: Ledger, needs: dict[str, list[str]]) -> None:
    """A task that has landed holds nothing back, so what follows it also waits for new work that comes before it."""
    stands_for: dict[str, dict[str, None]] = {}
    for id in TopologicalSorter(needs).static_order():
        task = ledger.tasks[id]
        awaited = {each: None for need in needs[id] for each in stands_for[need]}
        landed = task.status is TaskStatus.COMPLETED
        stands_for[id] = awaited if landed else {id: None}
        task.depends_on = needs[id] if landed else list(dict.fromkeys([*needs[id], *awaited]))
        for need in task.depends_on if task.work_ref else []:
            # A task that has begun goes on from its own files, so it cannot take over red work any more.
            progress = ledger.tasks[need].progress
            progress.lands_with_next &= progress.held


def _drop(commands: Commands, tasks: list[TaskRecord]) -> list[str]:
    """Those that carry others' work go first, which frees that work to be dropped too."""
    dropped: set[str] = set()
    while loose := [task for task in tasks if task.id not in dropped and _may_still_run(task)]:
        for task in loose:
            commands.skip(task.id, DROPPED)
            dropped.add(task.id)
    for task in tasks:
        if not task.status.open and task.error != DROPPED:
            task.progress.archived = True  # the reviewer no longer holds the result against it
    return [task.id for task in tasks if task.id in dropped]


def _may_still_run(task: TaskRecord) -> bool:
    unsettled = task.status.open or task.status is TaskStatus.FAILED or task.progress.blocked_by
    return bool(unsettled) and not task.progress.carrier


def _take_commands(ledger: Ledger, file: TaskFile) -> list[str]:
    """A task file's edited setup and checks, unless the user names others. Returns which have changed."""
    settings = config.load(Path(ledger.session.repository), ledger.state.given)
    return ledger.set_commands(None if settings.setup else file.setup, file.checks if settings.checks is None else None)


def _match(wanted: list[TaskRecord], old: list[TaskRecord]) -> dict[str, TaskRecord]:
    """By wording first, since the ids of a plain checklist shift when a line is added."""
    matches: dict[str, TaskRecord] = {}
    free = {task.id: task for task in old}
    keys: list[Callable[[TaskRecord], Hashable]] = [
        lambda task: (task.id, task.title, task.description),
        lambda task: (task.title, task.description),
        _words,
        lambda task: task.title,
    ]
    for key in keys:
        alike: dict[Hashable, tuple[list[TaskRecord], list[TaskRecord]]] = {}
        for side, tasks in enumerate((free.values(), [new for new in wanted if new.id not in matches])):
            for task in tasks:
                alike.setdefault(key(task), ([], []))[side].append(task)
        for before, now in alike.values():
            # If some of the same wording have gone, those are the first ones: they have been ticked.
            for task, new in zip(before[max(len(before) - len(now), 0) :], now, strict=False):
                matches[new.id] = free.pop(task.id)
    for new in wanted:
        if new.id not in matches and new.id in free and _is_same_task(free[new.id], new):
            matches[new.id] = free.pop(new.id)
    return matches


def _is_same_task(task: TaskRecord, new: TaskRecord) -> bool:
    """Of two with one id. A number may be a mere position, which says nothing by itself."""
    return not task.id.isdigit() or SequenceMatcher(None, task.title.split(), new.title.split()).ratio() > 0.5
