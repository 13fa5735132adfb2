"""Why a session cannot go on when no task is left to start: tasks that have failed, or that wait for an answer."""

from shlex import quote

from loki.contract.errors import Exit
from loki.contract.status import TaskStatus
from loki.contract.text import count, one_line, some
from loki.engine.halt import Halt, failure
from loki.engine.records.board import Board


def leftovers(board: Board) -> Halt | None:
    asking = [task for task in board.having(TaskStatus.PENDING) if task.question]
    answer = f'`loki inject --task {quote(asking[0].id)} "..."`' if asking else ""
    if failed := board.having(TaskStatus.FAILED):
        first, name = failed[0], quote(failed[0].id)
        cause = one_line((first.error or "").split("\n")[0], 300)
        others = f"{count(len(failed), 'task')} did not land: {some([task.id for task in failed])}."
        return failure(
            f"{others} {first.id}: {cause}" if failed[1:] else f"Task {first.id} did not land: {cause}",
            f"Answer the question with {answer}. " * bool(asking)
            + f"See `loki tasks {name}`. Then `loki resume` tries again, or `loki skip {name}` drops it.",
        )
    if asking:
        more = f" ({len(asking)} tasks have a question.)" * (len(asking) > 1)
        reason = f"Task {asking[0].id} asks: {asking[0].question}{more}"
        return Halt(Exit.QUESTION, reason, f"Answer with {answer}, then run `loki resume`.")
    return None
