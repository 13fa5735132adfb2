"""What the reviewer rules on, and the tasks that close the gaps."""

from dataclasses import replace

from loki.contract.text import clip, one_line
from loki.core.commands import checks as commands
from loki.core.rules import queue
from loki.core.rules.draft import Draft, rule
from loki.core.state import RequirementRecord
from loki.core.task import Origin, SkipReason, TaskRecord


@rule.register
def _began(command: commands.ReviewBegan, draft: Draft) -> None:
    state = draft.state
    known = {each.id: each for each in state.requirements}
    covered = {id for each in state.requirements for id in each.task_ids}
    for task in state.tasks:
        if task.id not in covered and _is_a_requirement(task):
            text = f"{task.title}\n\n{clip(task.description, 1500)}".strip()
            known.setdefault(task.id, RequirementRecord(task.id, text, (task.id,)))
    for note in state.notes:
        known.setdefault(note.id, RequirementRecord(note.id, note.text))
    draft.state = replace(state, requirements=tuple(known.values()))


@rule.register
def _reviewed(command: commands.Reviewed, draft: Draft) -> None:
    known = {each.id: each for each in draft.state.requirements}
    for verdict in command.verdicts:
        if verdict.id not in known and not verdict.met:
            known[verdict.id] = RequirementRecord(verdict.id, verdict.text or verdict.evidence)
        if verdict.id in known:
            known[verdict.id] = replace(known[verdict.id], met=verdict.met, evidence=clip(verdict.evidence, 1000))
    draft.state = replace(draft.state, requirements=tuple(known.values()))


@rule.register
def _gaps_found(command: commands.GapsFound, draft: Draft) -> None:
    requirements = []
    for each in draft.state.requirements:
        if description := command.descriptions.get(each.id):
            title = f"Meet {each.id}: {one_line(each.text, 70)}"
            task = TaskRecord(draft.tasks.unused_id("gap"), title, draft.now, description, origin=Origin.REVIEW)
            queue.add(draft, task)
            each = replace(each, task_ids=(*each.task_ids, task.id))
        requirements.append(each)
    testing = replace(draft.state.testing, review_rounds=draft.state.testing.review_rounds + 1)
    draft.state = replace(draft.state, requirements=tuple(requirements), testing=testing)


def _is_a_requirement(task: TaskRecord) -> bool:
    if task.is_open or task.archived or task.was_skipped(SkipReason.DROPPED):
        return False
    return task.origin in (Origin.SPEC, Origin.REQUEST)
