"""`loki accept`: the user vouches for what Loki could not prove, or for work that the gate has refused."""

from dataclasses import replace

from loki.contract.errors import ErrorCode, LokiError
from loki.contract.requests import AcceptRequest
from loki.contract.status import Standing
from loki.contract.text import one_line, some
from loki.core import reviewing
from loki.core.requirement import Judgement, RequirementRecord
from loki.core.rules import queue, review
from loki.core.rules.draft import Draft, rule
from loki.core.rules.steering import then_resume
from loki.core.task import Failed, Origin, SkipReason, TaskRecord


@rule.register
def _accept(request: AcceptRequest, draft: Draft) -> str:
    if request.id in draft.tasks and draft.tasks[request.id].progress.refusal:
        return _let_through(draft, draft.tasks[request.id])
    item = reviewing.find(draft.state, request.id)
    if not item:
        raise _no_such_item(draft, request.id)
    if item.standing in (Standing.PROVED, Standing.ACCEPTED):
        return f"{item.id} is {item.standing} already."
    evidence = item.judgement.evidence if item.judgement else ""
    review.put(draft, replace(item, judgement=Judgement(Standing.ACCEPTED, evidence, draft.state.tip)))
    _drop_fixes(draft, item)
    draft.emit_session("session:noted", f"{item.id} was accepted by the user.")
    message = f"Accepted {item.id}; the report says that you vouch for it."
    return message if draft.state.is_proved else then_resume(draft, message)


def _let_through(draft: Draft, task: TaskRecord) -> str:
    """Settle what the gate has refused. The agent's last word from Loki was to take it out, so it is told otherwise."""
    refusal = task.progress.refusal
    assert refusal
    feedback = f"The user has accepted what your work was sent back for, so keep it, and finish. {refusal.summary}"
    step = replace(task.progress.turn, feedback=feedback)
    settled = (*task.progress.settled, *refusal.keys)
    draft.put_progress(task.id, replace(task.progress, step=step, settled=settled, refusal=None))
    draft.warn(f"You have accepted the work of {task.id} as it is. {refusal.summary}")
    if isinstance(task.state, Failed):
        queue.reopen(draft, [task.id])
    return then_resume(draft, f"Accepted the work of {task.id}. {refusal.summary}")


def _drop_fixes(draft: Draft, item: RequirementRecord) -> None:
    for task in [draft.tasks[id] for id in item.task_ids if id in draft.tasks]:
        if task.origin is Origin.REVIEW and not task.is_settled:
            queue.skip(draft, task.id, SkipReason.USER)
    queue.refresh_all(draft)


def _no_such_item(draft: Draft, given: str) -> LokiError:
    cause = f"Session {draft.state.session.id} has nothing to accept that is called `{one_line(given, 60)}`."
    open_ids = [each.id for each in reviewing.unsettled(draft.state)]
    open_ids += [task.id for task in draft.tasks if task.progress.refusal]
    next_step = f"These are open: {some(open_ids)}." if open_ids else "Take an id from `loki report`."
    return LokiError(ErrorCode.NOT_FOUND, cause, next_step)
