"""The account of a session: what it built, and what nothing vouches for."""

from datetime import datetime

from loki.contract.report import Report, RequirementResult
from loki.contract.status import Standing
from loki.contract.text import count, one_line, some
from loki.core import approval, public, queries
from loki.core.life import Cause, Ended
from loki.core.requirement import RequirementRecord, Topic
from loki.core.state import PlanWanted, State
from loki.core.task import Landed, Origin, Skipped, SkipReason, TaskRecord

_MET: dict[Standing | None, bool] = {
    Standing.PROVED: True,
    Standing.READ: True,
    Standing.ACCEPTED: True,
    Standing.OVERRULED: True,
    Standing.NOT_MET: False,
}
_DOUBTS: dict[Standing | None, str] = {
    Standing.NOT_MET: "is not met",
    Standing.UNVERIFIED: "could not be verified",
    Standing.MANUAL: "is yours to check",
    Standing.ACCEPTED: "was accepted by you",
}


def build(state: State, now: datetime, is_merged: bool) -> Report:
    return Report(
        status=public.status(state, now),
        tasks=public.tasks(state),
        requirements=[_requirement(record) for record in state.requirements],
        reviewed=state.testing.reviewed or state.testing.commit != state.tip,
        assumptions=list(state.plan.assumptions),
        plan_changes=list(state.plan.changes),
        unproved=[*_about_checks(state), *_about_the_result(state), *_about_tasks(state), *_about_notes(state)],
        delivered=list(state.delivery.done),
        next_commands=_next_commands(state, is_merged),
    )


def _requirement(record: RequirementRecord) -> RequirementResult:
    judgement = record.judgement
    return RequirementResult(
        id=record.id,
        text=record.text,
        tasks=list(record.task_ids),
        met=_MET.get(record.standing),
        evidence=judgement.evidence if judgement else None,
        standing=record.standing,
        kind=(judgement and judgement.kind) or record.kind,
        proof=judgement.proof if judgement else None,
        is_ruling=record.topic is Topic.DOUBT,
    )


def _about_checks(state: State) -> list[str]:
    found = []
    unchecked = [task.id for task in state.tasks.having(Landed) if not task.check]
    if unchecked and not state.checks.shared:
        found.append(f"{count(len(unchecked), 'task')} landed unchecked, with no check to run: {some(unchecked)}.")
    for task in state.tasks.having(Landed):
        if task.check_passed_before and task.binds:
            found.append(f"The check of {task.id} passed before the work too, so it proves nothing.")
    for check in state.checks.shared:
        if check.old_failures:
            failures = some(list(check.old_failures), 5)
            found.append(f"`{check.command}` still has the failures it had on the base: {failures}.")
        elif check.gate == "not-yet":
            found.append(f"`{check.command}` has never passed.")
    return found


def _about_the_result(state: State) -> list[str]:
    found = []
    if state.plan.wanted is PlanWanted.REQUEST:
        found.append("The last follow-up has not been planned yet.")
    if state.tasks.having(Landed):
        if state.testing.commit != state.tip:
            found.append("The result has not passed the final checks and the review.")
        elif not state.testing.reviewed:
            found.append("No reviewer has held the result against the spec.")
    for requirement in state.requirements:
        if doubt := _DOUBTS.get(requirement.standing):
            found.append(f"{requirement.id} {doubt}: {one_line(requirement.text, 100)}")
    for need in (*state.plan.needs, *state.plan.unmet_needs):
        found.append(f"The agent of {need.task_id} has found work that no task covers: {one_line(need.words)}")
    return found


def _about_tasks(state: State) -> list[str]:
    found = []
    for task in state.tasks:
        if task.was_skipped(SkipReason.SUPERSEDED) or task.was_skipped(SkipReason.REJECTED):
            continue
        if isinstance(task.state, Skipped) and not _was_only_a_precaution(task):
            found.append(f"Task {task.id} did not land. {one_line(queries.why_not_landed(task) or '')}")
        elif isinstance(task.state, Landed) and task.flags:
            found.append(f"{task.id} weakened what checks it: it {'; '.join(task.flags)}.")
    return found


def _was_only_a_precaution(task: TaskRecord) -> bool:
    """A note that turns out not to bear on landed work leaves nothing undone, and neither does a split."""
    if task.origin is Origin.NOTE and task.was_skipped(SkipReason.NOT_NEEDED):
        return True
    return task.was_skipped(SkipReason.SPLIT)


def _about_notes(state: State) -> list[str]:
    unheard = [note for note in state.notes if "delivered" not in note.receipts.values()]
    return [f"No agent has had {note.id}: {one_line(note.text, 80)}" for note in unheard]


def _next_commands(state: State, is_merged: bool) -> list[str]:
    if not isinstance(state.life, Ended):
        return ["loki status --watch"]
    commands = []
    if state.life.ending.cause is Cause.DONE:
        if state.tip != state.base and not state.delivery.merge_into and not is_merged:
            commands += ["loki diff", "loki merge"]
        return [*commands, "loki report", 'loki prompt "..."']
    if approval.is_awaited(state):
        return ["loki approve --dry-run", "loki approve"]
    if queries.advice(state, state.life) is None:
        commands.append("loki resume")
    if state.tasks.having(Landed):
        commands.append("loki diff")
    return [*commands, "loki report"]
