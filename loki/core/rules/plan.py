"""Takes in a spec, a request or the planner's answer."""

from dataclasses import replace

from loki.contract.plan import TaskFile
from loki.core.commands import plan as commands
from loki.core.rules import queue, replan, words
from loki.core.rules.checks import name_commands
from loki.core.rules.draft import Draft, rule
from loki.core.state import PlanWanted, RequirementRecord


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
        _adopt(draft, file)
        return None
    changes = replan.bring_in_line(draft, file, by_planner=False)
    setup = None if command.keep_setup else file.setup
    checks = None if command.keep_checks else file.checks
    changes.changed += name_commands(draft, setup, checks)
    return changes.summary()


@rule.register
def _planned(command: commands.Planned, draft: Draft) -> None:
    if draft.state.plan.wanted is PlanWanted.REPLAN:
        draft.warn(replan.bring_in_line(draft, command.file, by_planner=True).summary())
    else:
        _adopt(draft, command.file)
    _want(draft, None)


def _want(draft: Draft, wanted: PlanWanted | None) -> None:
    draft.state = replace(draft.state, plan=replace(draft.state.plan, wanted=wanted))


def _adopt(draft: Draft, file: TaskFile) -> None:
    """Add a file's tasks and requirements. Its setup and checks count only where none have been named."""
    draft.put(*(queue.record_of(spec, draft) for spec in file.tasks))
    added = [RequirementRecord(each.id, each.text, tuple(each.tasks)) for each in file.requirements]
    draft.state = replace(draft.state, requirements=(*draft.state.requirements, *added))
    checks = draft.state.checks
    name_commands(draft, None if checks.setup else file.setup, file.checks if checks.named is None else None)
    queue.refresh_all(draft)
