"""A run's beginning and end, its phases, and its delivery."""

from dataclasses import replace

from loki.contract.event_types import SessionEventType
from loki.contract.status import Phase, PhaseStatus, SessionStatus
from loki.core.commands import session as commands
from loki.core.life import Active, Cause, Ended, Ending, Starting, Stopping
from loki.core.rules import queue
from loki.core.rules.draft import Draft, IllegalMove, rule, working
from loki.core.task import Failed, Running, Waiting

_LAST_EVENT: dict[SessionStatus, SessionEventType] = {
    SessionStatus.COMPLETED: "session:completed",
    SessionStatus.FAILED: "session:failed",
    SessionStatus.STOPPED: "session:stopped",
}


@rule.register
def _began(command: commands.RunBegan, draft: Draft) -> None:
    is_new = isinstance(draft.state.life, Starting)
    if not is_new:
        draft.move_session(Starting())
    draft.state = replace(draft.state, run=command.run, delivery=command.delivery)
    for phase in Phase:
        status = PhaseStatus.NOT_REQUESTED if phase in command.not_requested else PhaseStatus.PENDING
        draft.change_phase(phase, status=status, detail=None)
    set_working(draft, True)
    session = draft.state.session
    if is_new:
        draft.emit_session("session:started", f"session {session.id} started on {session.branch}")
    else:
        draft.emit_session("session:resumed", f"session {session.id} resumed on {session.branch}")


@rule.register
def _failures_retried(command: commands.FailuresRetried, draft: Draft) -> None:
    life = draft.state.life
    if isinstance(life, Ended) and life.ending.status is SessionStatus.FAILED and life.ending.cause is not Cause.DIED:
        draft.state = replace(draft.state, testing=replace(draft.state.testing, repair_rounds=0, review_rounds=0))
        queue.reopen(draft, [task.id for task in draft.tasks.having(Failed)])


@rule.register
def _ready(command: commands.RunReady, draft: Draft) -> None:
    if not isinstance(draft.state.life, Starting):
        raise IllegalMove("only a session that is starting becomes ready")
    draft.move_session(Active())


@rule.register
def _stopping(command: commands.RunStopping, draft: Draft) -> None:
    draft.move_session(Stopping())


@rule.register
def _ended(command: commands.RunEnded, draft: Draft) -> None:
    ending = command.ending
    if ending.cause is Cause.DONE and not draft.state.plan.only and not draft.state.is_proved:
        raise IllegalMove("a session completes only with every task settled and its tip tested")
    _come_to_rest(draft, ending)
    message = f"session {draft.state.session.id} {ending.status}"
    if ending.reason:
        message += f": {ending.reason}"
    draft.emit_session(_LAST_EVENT[ending.status], message)


@rule.register
def _died(command: commands.RunDied, draft: Draft) -> None:
    draft.now = draft.state.session.updated_at
    for task in draft.tasks.having(Running):
        # Its CLI may not have saved what it was told last.
        conversation = replace(task.progress.conversation, briefed=False)
        draft.put_progress(task.id, replace(task.progress, conversation=conversation))
    reason = command.last_word or "The supervisor died: it was killed, or the machine went down."
    _come_to_rest(draft, Ending(Cause.DIED, reason))
    draft.emit_session("session:failed", reason)


@rule.register
def _phase_began(command: commands.PhaseBegan, draft: Draft) -> None:
    info = draft.phase(command.phase)
    draft.state = replace(draft.state, phase=command.phase)
    draft.change_phase(
        command.phase,
        status=PhaseStatus.RUNNING,
        started_at=info.started_at or draft.now,
        ended_at=None,
        detail=None,
        spans=list(working(tuple(info.spans), True, draft.now)),
    )
    draft.emit("phase:started", f"{command.phase} started", phase=command.phase)


@rule.register
def _phase_ended(command: commands.PhaseEnded, draft: Draft) -> None:
    phase = command.phase
    _end_phase(draft, phase, command.status, command.detail)
    if command.status is PhaseStatus.FAILED:
        draft.emit("phase:failed", f"{phase} failed", phase=phase)
    elif command.status is PhaseStatus.COMPLETED:
        message = f"{phase} completed: {command.detail}" if command.detail else f"{phase} completed"
        draft.emit("phase:completed", message, phase=phase)


@rule.register
def _activity(command: commands.Activity, draft: Draft) -> None:
    show_activity(draft, command.task_id, command.line)


@rule.register
def _warn(command: commands.Warn, draft: Draft) -> None:
    draft.warn(command.text, command.red_check)


@rule.register
def _mention(command: commands.Mention, draft: Draft) -> None:
    draft.emit_session("session:noted", command.text)


@rule.register
def _announce(command: commands.Announce, draft: Draft) -> None:
    draft.emit(command.type, command.message, **command.data)


@rule.register
def _delivery_began(command: commands.DeliveryBegan, draft: Draft) -> None:
    state = draft.state
    if state.delivery.commit != state.tip:
        draft.state = replace(state, delivery=replace(state.delivery, commit=state.tip, deployment="none", done=()))


@rule.register
def _delivered(command: commands.Delivered, draft: Draft) -> None:
    delivery = draft.state.delivery
    if command.what and command.what not in delivery.done:
        delivery = replace(delivery, done=(*delivery.done, command.what))
    if command.deployment:
        delivery = replace(delivery, deployment=command.deployment)
    draft.state = replace(draft.state, delivery=delivery)


def show_activity(draft: Draft, task_id: str | None, line: str) -> None:
    """A line that comes late, from a task that has just been skipped, is dropped."""
    if task_id is None:
        if draft.state.phase:
            draft.change_phase(draft.state.phase, detail=line)
    elif isinstance(draft.tasks[task_id].state, Running):
        draft.put(replace(draft.tasks[task_id], state=Running(line)))


def set_working(draft: Draft, at_work: bool) -> None:
    """Frozen time is no working time, for the session or for what runs in it."""
    session = draft.state.session
    draft.state = replace(draft.state, session=replace(session, spans=working(session.spans, at_work, draft.now)))
    for task in draft.tasks.having(Running):
        draft.put(replace(task, spans=working(task.spans, at_work, draft.now)))
    for info in draft.state.phases:
        if info.status is PhaseStatus.RUNNING:
            draft.change_phase(info.phase, spans=list(working(tuple(info.spans), at_work, draft.now)))


def _end_phase(draft: Draft, phase: Phase, status: PhaseStatus, detail: str | None) -> None:
    spans = working(tuple(draft.phase(phase).spans), False, draft.now)
    draft.change_phase(phase, status=status, ended_at=draft.now, detail=detail, spans=list(spans))


def _come_to_rest(draft: Draft, ending: Ending) -> None:
    """Nothing runs any more. An interrupted task is ready to go on."""
    draft.move_session(Ended(draft.now, ending))
    set_working(draft, False)
    state = draft.state
    draft.state = replace(state, run=replace(state.run, pid=None), agents=replace(state.agents, active=0))
    for task in draft.tasks.having(Running):
        draft.move(task.id, Waiting())
    for task in draft.tasks.visited():
        draft.put_progress(task.id, replace(task.progress, visited=False))
    queue.refresh_all(draft)
    for info in draft.state.phases:
        if info.status is PhaseStatus.RUNNING:
            _end_phase(draft, info.phase, PhaseStatus.STOPPED, None)
