"""Takes in a spec, a request or the planner's answer."""

from dataclasses import replace

from loki.contract.plan import TaskFile
from loki.core import queries
from loki.core.commands import plan as commands
from loki.core.requirement import RequirementRecord
from loki.core.rules import ordering, queue, replan, review, words
from loki.core.rules.checks import name_commands
from loki.core.rules.draft import Draft, rule
from loki.core.state import OpenOrder, PlanWanted
from loki.core.task import Author


@rule.register
def _request_taken(command: commands.RequestTaken, draft: Draft) -> None:
    task_id = None if command.planned else draft.tasks.unused_id("prompt")
    words.hear(draft, "request", command.text, task_id)


@rule.register
def _spec_taken(command: commands.SpecTaken, draft: Draft) -> str | None:
    state = draft.state
    testing = replace(state.testing, commit=None, review_rounds=0)
    draft.state = replace(state, plan=replace(state.plan, source=command.source), testing=testing)
    if command.reading.text.strip():
        words.hear(draft, "spec", command.reading.text)
    file = command.reading.plan
    if not file:
        _want(draft, PlanWanted.REPLAN if len(draft.tasks) else PlanWanted.SPEC)
        return None
    if not command.is_edit:
        _adopt(draft, file, Author.USER)
        ordering.want(draft, command.reading, {task.id: task.id for task in file.tasks if task.id})
        return None
    changes, ids = replan.bring_in_line(draft, file, by_planner=False)
    ordering.want(draft, command.reading, ids)
    setup = None if command.keep_setup else file.setup
    checks = None if command.keep_checks else file.checks
    changes.changed += name_commands(draft, setup, checks)
    return changes.summary()


@rule.register
def _planned(command: commands.Planned, draft: Draft) -> None:
    known = draft.state.checks.shared
    if draft.state.plan.wanted is PlanWanted.REPLAN:
        changes, _ = replan.bring_in_line(draft, command.file, by_planner=True)
        draft.warn(changes.summary())
    else:
        _adopt(draft, command.file, Author.PLANNER)
    plan = draft.state.plan.with_findings(command.map, command.common_files, draft.state.tip)
    own_commands = (*plan.commands, *(each.command for each in draft.state.checks.shared if each not in known))
    plan = replace(plan, wanted=None, assumptions=(*plan.assumptions, *command.assumptions), commands=own_commands)
    draft.state = replace(draft.state, plan=plan)
    for assumption in command.assumptions:
        draft.emit_session("session:noted", f"The planner assumes: {assumption}")


@rule.register
def _planner_asked(command: commands.PlannerAsked, draft: Draft) -> None:
    draft.state = replace(draft.state, plan=replace(draft.state.plan, questions=command.questions))
    for question in command.questions:
        draft.emit("input:requested", f"The planner asks: {question}", noteId=None, taskId=None)


def _want(draft: Draft, wanted: PlanWanted | None) -> None:
    draft.state = replace(draft.state, plan=replace(draft.state.plan, wanted=wanted, questions=(), order=OpenOrder()))


def _adopt(draft: Draft, file: TaskFile, author: Author) -> None:
    """Add a file's tasks and requirements. Its setup and checks count only where none have been named."""
    draft.put(*(queue.record_of(spec, draft, author) for spec in file.tasks))
    items = {each.id: each for each in draft.state.requirements}
    for each in file.requirements:
        item_id = review.unused_id(each.id, items)
        since = queries.before_new_work(draft.state)
        items[item_id] = RequirementRecord(item_id, each.text, tuple(each.tasks), kind=each.kind, since=since)
    draft.state = replace(draft.state, requirements=tuple(items.values()))
    checks = draft.state.checks
    name_commands(draft, None if checks.setup else file.setup, file.checks if checks.named is None else None)
    queue.refresh_all(draft)
