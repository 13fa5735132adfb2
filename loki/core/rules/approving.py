"""`start --approve`: the plan is shown, edited or made again, and then approved."""

from dataclasses import replace

from loki.contract import requests
from loki.core import approval
from loki.core.commands import approval as commands
from loki.core.rules import queue, replan
from loki.core.rules.checks import name_commands
from loki.core.rules.draft import Draft, rule
from loki.core.state import OpenOrder, PlanWanted
from loki.core.task import Author, SkipReason
from loki.core.task_table import TaskTable


@rule.register
def _wanted(command: commands.ApprovalWanted, draft: Draft) -> None:
    draft.state = replace(draft.state, plan=replace(draft.state.plan, needs_approval=True))


@rule.register
def _questioned(command: commands.PlanQuestioned, draft: Draft) -> None:
    draft.state = replace(draft.state, plan=replace(draft.state.plan, wanted=PlanWanted.REPLAN, assumptions=()))


@rule.register
def _proposed(command: commands.PlanProposed, draft: Draft) -> None:
    _forget_dropped(draft)
    draft.emit("input:requested", "The plan waits for your approval.", noteId=None, taskId=None)


@rule.register
def _edit(request: requests.EditPlanRequest, draft: Draft) -> str:
    """What the user has written is theirs from now on, so the planner may not replace it."""
    approval.require_awaited(draft.state)
    file = request.file
    before = draft.tasks
    judged = tuple(each for each in draft.state.requirements if each.judgement)
    draft.state = replace(draft.state, requirements=judged, plan=replace(draft.state.plan, order=OpenOrder()))
    changes, _ = replan.bring_in_line(draft, file, by_planner=False)
    for task in [draft.tasks[id] for id in changes.changed if id in before]:
        old = before[task.id]
        if task.check != old.check:
            task = replace(task, check_by=Author.USER)
        if (task.title, task.description) != (old.title, old.description):
            task = replace(task, written_by=Author.USER)
        draft.put(task)
    if any(task.id in before and task.depends_on != before[task.id].depends_on for task in draft.tasks):
        draft.put(*(task.joined(None) for task in draft.tasks))  # they were joined for the order as it was
    changes.changed += name_commands(draft, file.setup, file.checks, by_user=True)
    _forget_dropped(draft)
    queue.refresh_all(draft)
    return changes.summary()


@rule.register
def _approved(command: commands.PlanApproved, draft: Draft) -> None:
    draft.state = replace(draft.state, plan=replace(draft.state.plan, needs_approval=False))
    draft.emit_session("session:noted", "The plan was approved.")


def _forget_dropped(draft: Draft) -> None:
    """A task that was dropped before it was ever approved is no part of the session's story."""
    dropped = {task.id for task in draft.tasks if task.was_skipped(SkipReason.DROPPED) and not task.started_at}
    kept = []
    for task in draft.tasks:
        if task.id not in dropped:
            kept.append(replace(task, depends_on=tuple(id for id in task.depends_on if id not in dropped)))
    draft.state = replace(draft.state, tasks=TaskTable(kept))
