"""The caller's side of `loki sync` and `loki pr`: a run of the session for one purpose, and what has come of it."""

from collections.abc import Callable

from loki.contract.errors import EXITS, ErrorCode, LokiError, conflict
from loki.contract.events import Event
from loki.contract.replies import ActionResponse, PullRequestResponse
from loki.contract.requests import StopRequest
from loki.core import public, queries
from loki.core.launch import Goal
from loki.core.state import State
from loki.operations import follow, observe, steering
from loki.operations.starting import Starter
from loki.sessions.reading import read
from loki.store.home import SessionFiles

OnEvent = Callable[[Event], object] | None

_CODES = (ErrorCode.VALIDATION_ERROR, ErrorCode.CONFLICT, ErrorCode.PROVIDER_NOT_AVAILABLE, ErrorCode.INTERNAL_ERROR)


def sync(starter: Starter, files: SessionFiles, on_event: OnEvent) -> ActionResponse:
    state, _ = _pursue("sync", starter, files, on_event)
    if not (state.is_proved or queries.has_work_left(state)):
        raise _failure(state)
    return ActionResponse(session_id=files.id, status=state.status, message=_message(state))


def pull_request(starter: Starter, files: SessionFiles, on_event: OnEvent) -> PullRequestResponse:
    before = read(files)
    if before.status.ended and before.tip == before.base:
        raise conflict("Nothing has landed that a pull request could hold.", "See `loki status`.")
    state, last_event = _pursue("pr", starter, files, on_event)
    proposal = state.proposal
    if not proposal or not proposal.number or proposal.commit != state.tip:
        raise conflict(_message(state), "`loki prompt` asks for more.")
    return PullRequestResponse(
        session_id=files.id,
        status=state.status,
        message=_message(state),
        url=proposal.url,
        number=proposal.number,
        branch=proposal.branch,
        draft=proposal.is_draft,
        after_event=last_event,
    )


def _pursue(goal: Goal, starter: Starter, files: SessionFiles, on_event: OnEvent) -> tuple[State, int]:
    """Return the state and the last event's id once the run has ended or begun to follow. An interrupt stops it."""
    last_event = starter.pursue(files, goal).after_event
    try:
        for event in follow.events(files, True, (), last_event, None):
            last_event = event.id
            if on_event:
                on_event(event)
            if starter.options.follow and event.type == "session:noted" and _is_following(state := read(files)):
                return state, last_event
    except BaseException:
        steering.send(files, StopRequest())
        observe.await_end(files)
        raise
    state = read(files)
    if not state.delivery.goal_met:
        raise _failure(state)
    return state, last_event


def _is_following(state: State) -> bool:
    return bool(state.delivery.goal_met) and not queries.has_work_left(state) and state.is_proved


def _message(state: State) -> str:
    lines = [state.delivery.goal_met or ""]
    if state.status.ended and (reason := public.reason(state)):
        lines.append(f"The session is {state.status}: {reason}")
    return "\n".join(lines)


def _failure(state: State) -> LokiError:
    session = public.session(state)
    code = next((code for code in _CODES if EXITS[code] == session.exit_code), ErrorCode.OPERATION_FAILED)
    return LokiError(code, session.reason or "The session has ended.", session.next_step or "See `loki status`.")
