"""Brings a session's tasks in line with a new plan. Landed work stays."""

from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter

from loki.contract.plan import TaskFile
from loki.contract.text import some
from loki.core.requirement import RequirementRecord, Topic
from loki.core.rules import queue, review
from loki.core.rules.draft import Draft
from loki.core.rules.matching import match, wording
from loki.core.task import (
    Asking,
    Author,
    Failed,
    Held,
    Landed,
    Mending,
    Origin,
    Skipped,
    SkipReason,
    TaskRecord,
    Waiting,
)


@dataclass
class Changes:
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)

    def summary(self) -> str:
        parts = [f"{name} {some(ids, 20) or 'nothing'}" for name, ids in vars(self).items()]
        return f"The new plan has {'; '.join(parts)}."


def bring_in_line(draft: Draft, file: TaskFile, by_planner: bool) -> tuple[Changes, dict[str, str]]:
    """Returns what has changed, and the session's id for each of the file's."""
    changes = Changes()
    existing = [task for task in draft.tasks if task.origin in (Origin.SPEC, Origin.MEND)]
    wanted = [queue.record_of(spec, draft, Author.PLANNER if by_planner else Author.USER) for spec in file.tasks]
    matches = match(wanted, existing)
    ids = {new.id: _place(draft, new, matches.get(new.id), by_planner, changes) for new in wanted}

    kept = set(ids.values())
    unwanted = [task.id for task in existing if task.id not in kept]
    draft.put(*(replace(draft.tasks[id], depends_on=()) for id in unwanted))
    _connect(draft, {ids[new.id]: [ids[id] for id in new.depends_on] for new in wanted})
    _take_requirements(draft, file, ids)

    touched = [draft.tasks[id] for id in (*changes.added, *changes.changed)]
    changes.dropped = _drop(draft, unwanted)
    queue.reopen(draft, [task.id for task in touched if isinstance(task.state, Failed | Mending | Skipped)])
    return changes, ids


def _take_requirements(draft: Draft, file: TaskFile, ids: dict[str, str]) -> None:
    """One that is worded as before keeps its kind and its proof. Notes, follow-ups and rulings are not the plan's."""
    state = draft.state
    before = {each.text: each for each in state.requirements if each.topic is Topic.PLAN}
    others = [each for each in state.requirements if each.topic is not Topic.PLAN and _still_stands(each, draft, ids)]
    items = {each.id: each for each in others}
    for each in file.requirements:
        new = RequirementRecord(each.id, each.text, kind=each.kind)
        item_id = review.unused_id(each.id, items)
        task_ids = tuple(ids.get(id, id) for id in each.tasks)
        items[item_id] = replace(before.get(each.text, new), id=item_id, task_ids=task_ids)
    planned = [each for each in items.values() if each.topic is Topic.PLAN]
    draft.state = replace(state, requirements=(*planned, *others))


def _still_stands(item: RequirementRecord, draft: Draft, ids: dict[str, str]) -> bool:
    """A task of the spec is a requirement only while it has landed and the spec still has it."""
    task = draft.tasks[item.task_ids[0]] if item.topic is Topic.TASK else None
    if not task or task.origin is not Origin.SPEC:
        return True
    return isinstance(task.state, Landed) and task.id in ids.values()


def _place(draft: Draft, new: TaskRecord, old_id: str | None, by_planner: bool, changes: Changes) -> str:
    """Add a wanted task, or carry it over into the one that it stands for. Returns its id in the session."""
    if old_id is None:
        changes.added.append(_add(draft, new))
        return changes.added[-1]
    old = draft.tasks[old_id]
    reworded = wording(old) != wording(new)
    if reworded and isinstance(old.state, Landed | Held):
        changes.changed.append(_add(draft, new))  # finished work is changed by a further task
        return changes.changed[-1]
    if isinstance(old.state, Landed):
        return old.id
    if by_planner and not reworded:
        new = replace(new, check=old.check)  # the planner is not shown the checks, so it cannot repeat them
    differs = reworded or old.check != new.check
    _take_over(draft, old, new, differs)
    if old.was_skipped(SkipReason.DROPPED):
        changes.added.append(old.id)
    elif differs:
        changes.changed.append(old.id)
    return old.id


def _add(draft: Draft, new: TaskRecord) -> str:
    task_id = draft.tasks.unused_id(new.id[:90]) if new.id in draft.tasks else new.id
    draft.put(replace(new, id=task_id))
    return task_id


def _take_over(draft: Draft, old: TaskRecord, new: TaskRecord, differs: bool) -> None:
    task = replace(
        old,
        title=new.title,
        description=new.description,
        check=new.check,
        check_passed_before=old.check_passed_before if old.check == new.check else None,
        estimate=new.estimate,
        files=new.files,
        priority=new.priority,
        provider=new.provider,
        model=new.model,
        lands_with_next=new.lands_with_next,
        progress=old.progress.unbriefed() if differs else old.progress,
    )
    draft.put(task)
    if differs and isinstance(task.state, Asking):
        draft.move(task.id, Waiting())


def _connect(draft: Draft, needs: dict[str, list[str]]) -> None:
    """A task that has landed holds nothing back, so what follows it also waits for new work that comes before it."""
    stands_for: dict[str, list[str]] = {}
    connected = []
    for task_id in TopologicalSorter(needs).static_order():
        task = draft.tasks[task_id]
        awaited = list(dict.fromkeys(each for need in needs[task_id] for each in stands_for[need]))
        if isinstance(task.state, Landed):
            stands_for[task_id] = awaited
            connected.append(replace(task, depends_on=tuple(needs[task_id])))
        else:
            stands_for[task_id] = [task_id]
            connected.append(replace(task, depends_on=tuple(dict.fromkeys([*needs[task_id], *awaited]))))
    draft.put(*connected)

    # A task that has begun goes on from its own files, so it cannot take over red work any more.
    before_begun = [draft.tasks[id] for task in connected if task.progress.ref for id in task.depends_on]
    draft.put(*(replace(task, lands_with_next=False) for task in before_begun if not isinstance(task.state, Held)))


def _drop(draft: Draft, task_ids: list[str]) -> list[str]:
    """Those that carry others' work go first, which frees that work to be dropped too."""
    dropped: set[str] = set()
    while loose := [id for id in task_ids if not draft.tasks[id].is_settled and not draft.tasks[id].carrier]:
        for task_id in loose:
            queue.skip(draft, task_id, SkipReason.DROPPED)
        dropped.update(loose)
    for task in [draft.tasks[id] for id in task_ids]:
        if task.is_settled and not task.was_skipped(SkipReason.DROPPED):
            draft.put(replace(task, archived=True))  # the reviewer no longer holds the result against it
    return [id for id in task_ids if id in dropped]
