"""How states, times and money read everywhere. A state has a sign and a word, so that colour is never needed."""

from datetime import datetime
from pathlib import PurePath
from typing import NamedTuple

from loki.contract.base import now
from loki.contract.session import Note, Session, Task, Usage
from loki.contract.status import TaskStatus
from loki.contract.text import duration, one_line, some
from loki.views.document import Line, Span, dim, joined


class Look(NamedTuple):
    sign: str
    style: str

    @property
    def mark(self) -> Span:
        return Span(self.sign, self.style)

    def label(self, word: str) -> Span:
        return Span(f"{self.sign} {word}", self.style)


GOOD, BAD, BUSY = Look("✓", "green"), Look("✗", "red"), Look("●", "blue")
WARNING, QUESTION, IDLE = Look("!", "yellow"), Look("?", "bold magenta"), Look("·", "dim")
LOOKS = {
    "completed": GOOD,
    "failed": BAD,
    "running": BUSY,
    "starting": BUSY,
    "paused": Look("‖", "yellow"),
    "stopping": Look("■", "yellow"),
    "stopped": Look("■", "yellow"),
    "queued": Look("○", ""),
    "pending": IDLE,
    "skipped": Look("»", "yellow"),
    "not-requested": Look("-", "dim"),
}


def state(status: str) -> Span:
    return LOOKS[status].label(status)


def task_state(task: Task) -> Span:
    return QUESTION.label("asks") if task.question else state(task.status)


def spec_name(session: Session) -> str:
    return PurePath(session.prd_path).name if session.prd_path else ""


def clock(moment: datetime) -> str:
    """Local time, with the date unless it is today."""
    local = moment.astimezone()
    return f"{local:%H:%M:%S}" if local.date() == now().astimezone().date() else f"{local:%Y-%m-%d %H:%M}"


def span_of(start: datetime, end: datetime | None) -> str:
    """Whole seconds while it runs, so that the figure does not jitter."""
    return duration(max((end - start).total_seconds() if end else (now() - start).total_seconds() // 1, 0))


def task_end(task: Task) -> datetime | None:
    """When work on it last ceased. None while it runs, or if that was not recorded."""
    if task.status is TaskStatus.RUNNING:
        return None
    return task.completed_at or (task.history[-1].ended_at if task.history else None)


def task_time(task: Task) -> str:
    end = task_end(task)
    return span_of(task.started_at, end) if task.started_at and (end or task.status is TaskStatus.RUNNING) else ""


def cost(usage: Usage) -> str:
    """`?` is unknown, and `+` marks a cost that leaves some tokens out."""
    if usage.cost_usd is None or (usage.unpriced_tokens and not usage.cost_usd):
        return "?"
    return ("<$0.01" if 0 < usage.cost_usd < 0.005 else f"${usage.cost_usd:,.2f}") + "+" * bool(usage.unpriced_tokens)


def tokens(number: int) -> str:
    if number < 1000:
        return str(number)
    return f"{number / 1000:.3g}k" if number < 999_500 else f"{number / 1e6:,.2f}M"


def spending(usage: Usage, budget: float | None = None) -> list[str]:
    money = cost(usage)
    money = "cost unknown" if money == "?" else f"at least {money[:-1]}" if money.endswith("+") else money
    return [f"{tokens(usage.tokens)} tokens"] * bool(usage.tokens) + [
        money + (f" (budget ${budget:,.2f})" if budget else "")
    ]


def doing(task: Task) -> Span | None:
    """What it does, waits for or came to."""
    if task.question:
        return Span(one_line(task.question), "magenta")
    if task.error and not task.status.open:
        return Span(one_line(task.error), LOOKS[task.status].style)
    if task.activity:
        return Span(one_line(task.activity))
    if task.status is TaskStatus.PENDING and task.depends_on:
        return dim(f"after {some(task.depends_on, 3)}")
    return dim(task.commit[:7]) if task.commit else None


def receipts(note: Note, limit: int) -> Line:
    def having(receipt: str, look: Look) -> Span | None:
        names = [name for name, each in note.receipts.items() if each == receipt]
        return look.label(f"{receipt}: {some(names, limit)}") if names else None

    found = joined([having("queued", Look("○", "yellow")), having("delivered", GOOD)], "  ")
    return found or [dim("no agent has had it yet")]
