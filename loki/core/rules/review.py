"""What the reviewer rules on, what it finds, and the tasks that close the gaps."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from loki.contract.status import Standing
from loki.contract.text import clip, count, one_line, some
from loki.core import reviewing, undoing
from loki.core.commands import review as commands
from loki.core.requirement import RequirementRecord, Topic
from loki.core.rules import queue
from loki.core.rules.draft import Draft, IllegalMove, rule
from loki.core.state import State
from loki.core.task import Author, Landed, Origin, SkipReason, TaskRecord

_EVIDENCE_CHARS = 1000
_RED_TESTS = "red-tests-"


@rule.register
def _began(command: commands.ReviewBegan, draft: Draft) -> None:
    state = draft.state
    left_red = list(_tests_left_red(state))
    still_red = {each.id for each in left_red}
    known = {each.id: each for each in state.requirements if not _is_outdated(each, still_red)}
    for item in _uncovered_tasks(state):
        item_id = unused_id(item.id, known)
        known[item_id] = replace(item, id=item_id)
    for item in (*_notes(state), *_flagged_changes(state)):
        known.setdefault(item.id, item)
    for item in left_red:  # the list only ever gets shorter, so a ruling on it still holds
        known[item.id] = replace(known.get(item.id, item), text=item.text)
    draft.state = replace(state, requirements=tuple(undoing.in_line(state, item) for item in known.values()))


@rule.register
def _doubted(command: commands.Doubted, draft: Draft) -> None:
    earlier = reviewing.find(draft.state, command.id)
    if not earlier or earlier.text != command.text:
        put(draft, RequirementRecord(command.id, command.text, earlier.task_ids if earlier else (), Topic.DOUBT))


@rule.register
def _judged(command: commands.Judged, draft: Draft) -> None:
    item = reviewing.find(draft.state, command.id)
    judgement = command.judgement
    if not item or (judgement.standing is Standing.PROVED and not judgement.proof):
        raise IllegalMove(f"{command.id} is no item, or is proved without a proof")
    if item.standing is not Standing.ACCEPTED:  # the user has had the last word meanwhile
        judgement = replace(judgement, evidence=clip(judgement.evidence, _EVIDENCE_CHARS))
        put(draft, replace(item, judgement=judgement, dispute=None))
        draft.mark_untested()


@rule.register
def _gap_spotted(command: commands.GapSpotted, draft: Draft) -> None:
    """Reviewers that work side by side may give the same new id to different things."""
    items = draft.state.requirements
    if all(each.text != command.text for each in items):
        item_id = unused_id(command.id, [each.id for each in items])
        put(draft, RequirementRecord(item_id, command.text, judgement=command.judgement))


@rule.register
def _gaps_found(command: commands.GapsFound, draft: Draft) -> None:
    for item in draft.state.requirements:
        if description := command.descriptions.get(item.id):
            task = _gap_task(item, description, draft)
            queue.add(draft, task)
            put(draft, replace(item, task_ids=(*item.task_ids, task.id)))
    testing = draft.state.testing
    testing = replace(testing, review_rounds=testing.review_rounds + 1, last_gaps=tuple(command.descriptions))
    draft.state = replace(draft.state, testing=testing)


@rule.register
def _disputed(command: commands.ProofDisputed, draft: Draft) -> None:
    """The task goes on without the proof. The item stays unmet until the reviewer gives one that passes."""
    task = draft.running(command.task_id)
    draft.put(replace(task, check=None))
    for item in draft.state.requirements:
        if task.id in item.task_ids:
            put(draft, replace(item, dispute=command.why))
    draft.emit_task("task:edited", task.id, f"its proof goes back to the reviewer: {command.why}")


def put(draft: Draft, item: RequirementRecord) -> None:
    items = {each.id: each for each in draft.state.requirements}
    items[item.id] = item
    draft.state = replace(draft.state, requirements=tuple(items.values()))


def unused_id(wanted: str, taken: Iterable[str]) -> str:
    """A follow-up's `R1` becomes `R1-2`, and the first plan's stays."""
    taken = set(taken)
    candidate = wanted
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{wanted}-{number}"
    return candidate


def _is_outdated(item: RequirementRecord, still_red: set[str]) -> bool:
    return item.topic is Topic.DOUBT and item.id.startswith(_RED_TESTS) and item.id not in still_red


def _uncovered_tasks(state: State) -> Iterator[RequirementRecord]:
    """Each task from the user that no requirement covers is one itself."""
    covered = {id for each in state.requirements if each.topic is not Topic.DOUBT for id in each.task_ids}
    for task in state.tasks:
        is_over = not task.is_open and not task.archived and not task.was_skipped(SkipReason.DROPPED)
        if is_over and task.id not in covered and task.origin in (Origin.SPEC, Origin.REQUEST):
            text = f"{task.title}\n\n{clip(task.description, 1500)}".strip()
            yield RequirementRecord(task.id, text, (task.id,), Topic.TASK, since=task.since)


def _notes(state: State) -> Iterator[RequirementRecord]:
    for note in state.notes:
        if not note.archived:
            yield RequirementRecord(note.id, note.text, topic=Topic.NOTE)


def _flagged_changes(state: State) -> Iterator[RequirementRecord]:
    for task in state.tasks.having(Landed):
        if task.flags and task.binds:
            text = f"Task {task.id} {'; '.join(task.flags)}. Is that change called for?"
            yield RequirementRecord(f"change-{task.id}"[:100], text, (task.id,), Topic.DOUBT)


def _tests_left_red(state: State) -> Iterator[RequirementRecord]:
    for number, check in enumerate(state.checks.shared, 1):
        if check.old_failures:
            how_many = count(len(check.old_failures), "failure")
            text = f"`{check.command}` still has {how_many} that it had before the work: "
            text += f"{some(list(check.old_failures), 60)}. May they stay, being no part of what was asked for?"
            yield RequirementRecord(f"{_RED_TESTS}{number}", text, topic=Topic.DOUBT)


def _gap_task(item: RequirementRecord, description: str, draft: Draft) -> TaskRecord:
    verb = "Put right" if item.topic is Topic.DOUBT else "Meet"
    return TaskRecord(
        id=draft.tasks.unused_id("gap"),
        title=f"{verb} {item.id}: {one_line(item.text, 70)}",
        created_at=draft.now,
        description=description,
        check=item.judgement.proof if item.judgement else None,
        check_by=Author.REVIEWER,
        origin=Origin.REVIEW,
    )
