"""Whether a plan waits for the user's approval."""

from loki.contract.errors import conflict
from loki.contract.text import count
from loki.core.life import Cause, Ending
from loki.core.state import State


def wanted(state: State) -> Ending | None:
    """Why the run ends here, if the user has asked to see the plan first."""
    if not state.plan.needs_approval:
        return None
    tasks = count(sum(task.is_open for task in state.tasks), "task")
    return Ending(
        Cause.APPROVAL,
        f"The plan has {tasks}, and waits for your approval.",
        "See it with `loki approve --dry-run`, and start the work with `loki approve`.",
    )


def is_awaited(state: State) -> bool:
    return state.status.ended and state.plan.needs_approval and not state.plan.wanted


def require_awaited(state: State) -> None:
    """Refuse a command that needs a plan to approve, if there is none."""
    if is_awaited(state):
        return
    session_id = state.session.id
    if not state.plan.needs_approval:
        raise conflict(f"Session {session_id} has no plan that waits for approval.", "See `loki status`.")
    next_step = "Run `loki resume` to get one." if state.status.ended else "Run `loki wait` first."
    raise conflict(f"Session {session_id} has no plan yet.", next_step)
