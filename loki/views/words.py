"""How states, times and money read in every view. A state has a sign and a word, so that colour is never needed."""

from collections.abc import Iterator
from datetime import datetime
from itertools import zip_longest
from pathlib import PurePath
from typing import NamedTuple

from loki.contract.base import now
from loki.contract.session import Attempt, Note, PhaseInfo, Session, Task, Usage
from loki.contract.session import Span as Stretch
from loki.contract.status import TaskStatus
from loki.contract.text import duration, one_line, some
from loki.views.document import Line, Span, dim, joined


class Look(NamedTuple):
    """The sign and the colour of a state."""

    sign: str
    style: str

    @property
    def mark(self) -> Span:
        return Span(self.sign, self.style)

    def label(self, word: str) -> Span:
        return Span(f"{self.sign} {word}", self.style)


GOOD = Look("✓", "green")
BAD = Look("✗", "red")
BUSY = Look("●", "blue")
WARNING = Look("!", "yellow")
QUESTION = Look("?", "bold magenta")
IDLE = Look("·", "dim")
LOOKS = {
    "completed": GOOD,
    "failed": BAD,
    "running": BUSY,
    "starting": BUSY,
    "paused": Look("‖", "yellow"),
    "frozen": Look("‖", "yellow"),
    "asks": QUESTION,
    "stopping": Look("■", "yellow"),
    "stopped": Look("■", "yellow"),
    "queued": Look("○", ""),
    "pending": IDLE,
    "skipped": Look("»", "yellow"),
    "not-requested": Look("-", "dim"),
}
_RECEIPT_LOOKS = {"queued": Look("○", "yellow"), "delivered": GOOD}
UNKNOWN_COST = "?"


def state(status: str) -> Span:
    return LOOKS[status].label(status)


def standing(subject: Task | PhaseInfo) -> str:
    """Return the status of a task or a phase, or the more exact `asks` or `frozen`."""
    if isinstance(subject, Task) and subject.question:
        return "asks"
    if subject.status == "running" and subject.spans and subject.spans[-1].end:
        return "frozen"
    return subject.status


def task_state(task: Task) -> Span:
    return state(standing(task))


def spec_name(session: Session) -> str:
    return PurePath(session.prd_path).name if session.prd_path else ""


def clock(moment: datetime) -> str:
    """Format a moment in local time, with the date unless it is today."""
    local = moment.astimezone()
    if local.date() == now().astimezone().date():
        return f"{local:%H:%M:%S}"
    return f"{local:%Y-%m-%d %H:%M}"


def seconds(spans: list[Stretch]) -> float:
    total = 0.0
    for span in spans:
        end = span.end or now()
        total += max((end - span.start).total_seconds(), 0)
    return total


def worked(spans: list[Stretch]) -> str:
    """Format the time at work. While the work goes on it is in whole seconds, so that the figure does not jitter."""
    if not spans:
        return ""
    if spans[-1].end:
        return duration(seconds(spans))
    return duration(int(seconds(spans)))


def attempts(task: Task) -> Iterator[tuple[Attempt, list[Stretch]]]:
    """Yield each attempt of a task, with its share of the task's time at work."""
    for attempt, following in zip_longest(task.history, task.history[1:]):
        until = attempt.ended_at
        if not until and following:
            until = following.started_at
        yield attempt, _within(task.spans, attempt.started_at, until)


def _within(spans: list[Stretch], since: datetime, until: datetime | None) -> list[Stretch]:
    inside = []
    for span in spans:
        start = max(span.start, since)
        end = min(filter(None, (span.end, until)), default=None)
        if not end or start <= end:
            inside.append(Stretch(start=start, end=end))
    return inside


def cost(usage: Usage) -> str:
    """Format a cost for a table: `?` is unknown, `~` marks an estimate, and `+` one that leaves some tokens out."""
    dollars = _dollars(usage)
    if not dollars:
        return UNKNOWN_COST
    if usage.estimated_usd:
        dollars = f"~{dollars}"
    return f"{dollars}+" if usage.unpriced_tokens else dollars


def _dollars(usage: Usage) -> str | None:
    if usage.cost_usd is None or (usage.unpriced_tokens and not usage.cost_usd):
        return None
    return dollars(usage.cost_usd)


def dollars(amount: float) -> str:
    if 0 < amount < 0.005:
        return "<$0.01"
    return f"${amount:,.2f}"


def money(usage: Usage, budget: float | None, unknown: str) -> str:
    """Format a cost for a sentence, with the budget if there is one."""
    text = _dollars(usage)
    if not text:
        text = unknown
    elif usage.unpriced_tokens:
        text = f"at least {text}"
    if usage.estimated_usd:
        text += " estimated"
    if budget:
        text += f" (budget ${budget:,.2f})"
    return text


def tokens(number: int) -> str:
    if number < 1000:
        return str(number)
    if number < 999_500:
        return f"{number / 1000:.3g}k"
    return f"{number / 1e6:,.2f}M"


def spending(usage: Usage, budget: float | None = None) -> list[str]:
    """Return the phrases for the tokens, if any are reported, and for the cost."""
    phrases = []
    if usage.tokens:
        phrases.append(f"{tokens(usage.tokens)} tokens")
    phrases.append(money(usage, budget, unknown="cost unknown"))
    return phrases


def doing(task: Task) -> Span | None:
    """Say what a task does, waits for or came to."""
    if task.question:
        return Span(one_line(task.question), "magenta")
    if task.error and not task.status.open:
        return Span(one_line(task.error), LOOKS[task.status].style)
    if task.activity:
        return Span(one_line(task.activity))
    if task.status is TaskStatus.PENDING and task.depends_on:
        return dim(f"after {some(task.depends_on, 3)}")
    if task.undone_by:
        return dim(f"undone by {task.undone_by}")
    if task.commit:
        return dim(task.commit[:7])
    return None


def receipts(note: Note, limit: int) -> Line:
    """Say which agents have had a note, and for which it is queued."""
    groups = []
    for receipt, look in _RECEIPT_LOOKS.items():
        names = [name for name, each in note.receipts.items() if each == receipt]
        if names:
            groups.append(look.label(f"{receipt}: {some(names, limit)}"))
    return joined(groups, "  ") or [dim("no agent has had it yet")]
