"""Keeping up with the target branch, and dropping a result that the user has rejected."""

from dataclasses import replace

from loki.core.commands import delivery as commands
from loki.core.progress import Progress
from loki.core.rules import queue, undone, words
from loki.core.rules.draft import Draft, IllegalMove, rule
from loki.core.state import Testing
from loki.core.task import Failed, Landed, Origin, Skipped, SkipReason, TaskRecord, Waiting


@rule.register
def _target_set(command: commands.TargetSet, draft: Draft) -> None:
    draft.state = replace(draft.state, target=command.target)


@rule.register
def _sync_checked(command: commands.SyncChecked, draft: Draft) -> None:
    draft.state = replace(draft.state, move=command.move)


@rule.register
def _synced(command: commands.Synced, draft: Draft) -> None:
    """The new tip has passed the checks and the proofs, so it is as well tested as the old one was."""
    state = draft.state
    move = state.move
    if not move:
        raise IllegalMove("no sync has been checked")
    draft.state = replace(state, move=None)
    if not command.has_moved:
        return
    testing = replace(state.testing, commit=move.tip) if state.testing.commit == state.tip else state.testing
    delivery = state.delivery
    if delivery.commit == state.tip and delivery.deployment == "none":
        delivery = replace(delivery, commit=move.tip)
    draft.state = replace(draft.state, base=move.base, tip=move.tip, testing=testing, delivery=delivery)
    for task in state.tasks:
        if isinstance(task.state, Landed) and task.id in command.commits:
            draft.put(replace(task, state=replace(task.state, commit=command.commits[task.id])))


@rule.register
def _sync_needs_agent(command: commands.SyncNeedsAgent, draft: Draft) -> None:
    task = TaskRecord(
        id=command.task_id,
        title=command.title,
        created_at=draft.now,
        description=command.description,
        origin=Origin.SYNC,
        sync=command.sync,
        progress=Progress(step=command.turn),
    )
    queue.add(draft, task)


@rule.register
def _sync_retried(command: commands.SyncRetried, draft: Draft) -> None:
    for task in list(draft.tasks):
        if not task.sync or task.is_settled:
            continue
        if task.sync.commit != command.commit:
            queue.skip(draft, task.id, SkipReason.SUPERSEDED)
        elif isinstance(task.state, Failed):
            queue.reopen(draft, [task.id])


@rule.register
def _result_rejected(command: commands.ResultRejected, draft: Draft) -> None:
    """No later agent hears of the work, and no review asks for it."""
    for task in list(draft.tasks):
        if task.archived or isinstance(task.state, Skipped):
            continue
        if isinstance(task.state, Landed):
            draft.move(task.id, Waiting())
        draft.move(task.id, Skipped(draft.now, SkipReason.REJECTED))
    undone.mark_tasks(draft)
    words.forget(draft)
    draft.state = replace(draft.state, testing=Testing())
    if draft.state.proposal and not draft.state.proposal.commit:  # all that its branch holds would pass for new work
        draft.state = replace(draft.state, proposal=None)


@rule.register
def _goal_met(command: commands.GoalMet, draft: Draft) -> None:
    draft.state = replace(draft.state, delivery=replace(draft.state.delivery, goal_met=command.message))
