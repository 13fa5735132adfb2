"""Small facts about stored records, shared by the supervisor and by commands that only read."""

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING

from loki.contract.base import now
from loki.contract.errors import ErrorCode, LokiError
from loki.contract.session import Span
from loki.contract.status import TaskStatus
from loki.contract.text import one_line, some
from loki.store.state import Progress, State, TaskRecord

if TYPE_CHECKING:
    from loki.contract.plan import TaskSpec

# Names in receipts and logs. The brackets keep them apart from a task called `planner`.
PLANNER, REVIEWER, CHECKS = "(planner)", "(reviewer)", "(checks)"
BY_USER = "Skipped by the user."
DROPPED = "Dropped from the spec."


def record_of(spec: "TaskSpec", session_id: str, conceal: Callable[[str], str]) -> TaskRecord:
    assert spec.id
    return TaskRecord(
        id=spec.id,
        session_id=session_id,
        title=one_line(conceal(spec.title), 2000) or spec.id,
        description=conceal(spec.description),
        status=TaskStatus.PENDING,
        priority=spec.priority,
        created_at=now(),
        depends_on=list(dict.fromkeys(spec.depends_on)),
        check=spec.check and conceal(spec.check),
        estimate=spec.estimate,
        provider=spec.provider,
        progress=Progress(lands_with_next=spec.lands_with_next),
    )


def request_task(task_id: str, text: str) -> "TaskSpec":
    from loki.contract.plan import TaskSpec

    title = one_line(text.split("\n")[0], 72)
    return TaskSpec(id=task_id, title=title, description="" if title == text else text)


def find_task(state: State, task_id: str) -> TaskRecord:
    for task in state.tasks:
        if task.id == task_id:
            return task
    from difflib import get_close_matches
    from fnmatch import fnmatchcase
    from glob import escape

    shown = escape(task_id).replace("...", "*").replace("…", "*")  # as a narrow table shows it
    cut = [task for task in state.tasks if shown.strip("*") and fnmatchcase(task.id, shown)]
    if len(cut) == 1:
        return cut[0]
    if cut:
        cause = f"`{one_line(task_id, 60)}` fits {some([task.id for task in cut])}."
        raise LokiError(ErrorCode.TASK_NOT_FOUND, cause, "Give the whole id.")
    cause = f"Session {state.session.id} has no task `{one_line(task_id, 60)}`."
    ids = [task.id for task in state.tasks]
    near = [id for id in ids if task_id and id.startswith(task_id)] or get_close_matches(task_id[:100], ids, n=1)
    step = f"Did you mean `{near[0]}`?" if near else "Take an id from `loki tasks`."
    raise LokiError(ErrorCode.TASK_NOT_FOUND, cause, step)


def is_settled(task: TaskRecord) -> bool:
    """Landed, or skipped for a reason of its own."""
    return task.status in (TaskStatus.COMPLETED, TaskStatus.SKIPPED) and not task.progress.blocked_by


def set_working(spans: list[Span], working: bool, when: datetime | None = None) -> None:
    """Open a span or close the open one, as need be."""
    if spans and not spans[-1].end:
        spans[-1].end = None if working else max(when or now(), spans[-1].start)
    elif working:
        spans.append(Span(start=now()))
