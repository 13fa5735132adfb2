"""What `start`, `resume` and `prompt` change in a session's records."""

from loki.contract.status import SessionStatus, TaskStatus
from loki.engine.launch import Launch
from loki.engine.records.board import Board
from loki.engine.records.commands import Commands
from loki.engine.records.ledger import Ledger


def retry_failures(launch: Launch, ledger: Ledger, board: Board) -> None:
    """To resume a failed session is to try its failed tasks again."""
    state = ledger.state
    if ledger.session.status is SessionStatus.FAILED and not state.died and not launch.request:
        state.repair_rounds = state.review_rounds = 0
        Commands(ledger, board).reopen(board.having(TaskStatus.FAILED))


def take(launch: Launch, ledger: Ledger, board: Board) -> list[str]:
    """Take in the request or the spec. Returns what the user should know."""
    state, reading = ledger.state, launch.reading
    if launch.request:
        planned = launch.options.mode == "plan"
        ledger.hear("request", launch.request, None if planned else ledger.unused_id("prompt"))
    if not reading:
        return []
    notices = [reading.summary, *reading.notices]
    state.source, state.tested, state.review_rounds = launch.source, None, 0
    if reading.text.strip():
        ledger.hear("spec", reading.text)
    if not reading.plan:
        state.to_plan = "replan" if state.tasks else "spec"
    elif launch.session:
        from loki.engine.records import replan

        notices.append(replan.apply(ledger, board, reading.plan))
    else:
        ledger.adopt(reading.plan)
    return notices
