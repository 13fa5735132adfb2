"""A session's pull request, and the tasks that come from it."""

from dataclasses import replace

from loki.core.commands import pulls as commands
from loki.core.rules import queue
from loki.core.rules.draft import Draft, rule
from loki.core.task import Origin, TaskRecord


@rule.register
def _proposed(command: commands.Proposed, draft: Draft) -> None:
    draft.state = replace(draft.state, proposal=command.proposal)


@rule.register
def _feedback_taken(command: commands.FeedbackTaken, draft: Draft) -> None:
    """The change that is asked for gets its own rounds of repairs and of review."""
    task = TaskRecord(
        id=draft.tasks.unused_id(command.kind),
        title=command.title,
        created_at=draft.now,
        description=command.description,
        origin=Origin.FEEDBACK,
        feedback=command.feedback,
    )
    queue.add(draft, task)
    draft.state = replace(draft.state, testing=replace(draft.state.testing, repair_rounds=0, review_rounds=0))
