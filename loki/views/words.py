"""How states, times and money read everywhere. A state has a sign and a word, so that colour is never needed."""

import re
import sys
from collections.abc import Iterator, Sequence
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
    "frozen": Look("‖", "yellow"),
    "asks": QUESTION,
    "stopping": Look("■", "yellow"),
    "stopped": Look("■", "yellow"),
    "queued": Look("○", ""),
    "pending": IDLE,
    "skipped": Look("»", "yellow"),
    "not-requested": Look("-", "dim"),
}


def state(status: str) -> Span:
    return LOOKS[status].label(status)


def standing(each: Task | PhaseInfo) -> str:
    """Its status, or the more exact `asks` or `frozen`."""
    if isinstance(each, Task) and each.question:
        return "asks"
    return "frozen" if each.status == "running" and each.spans and each.spans[-1].end else each.status


def task_state(task: Task) -> Span:
    return state(standing(task))


def task_names(tasks: Sequence[Task], width: int | None) -> dict[str, str]:
    """For a table: ids are shortened only where they would crowd out all else."""
    return short_ids(tasks, max(min(width // 2 - 4, width - 44), 16) if width else sys.maxsize)


def short_ids(tasks: Sequence[Task], limit: int) -> dict[str, str]:
    """One that is too long keeps the part where it differs from those most like it. Commands take it as shown."""
    ids = ["", *sorted(task.id for task in tasks), ""]
    return {
        id: id if len(id) <= limit else _part(id, max(_parting(id, other) for other in others), limit)
        for id, *others in zip(ids[1:], ids, ids[2:], strict=False)
    }


def _parting(one: str, other: str) -> int:
    return next((place for place, letter in enumerate(one) if letter != other[place : place + 1]), len(one))


def _part(id: str, place: int, limit: int) -> str:
    """As much as fits before the end of the word at `place`."""
    end = min(place + len(re.split(r"[\W_]", id[place:])[0][:4]) + (not id[place : place + 1].isalnum()), len(id))
    if end < limit:
        return id[: max(limit - 1, 0)] + "…"
    return f"…{id[end - limit + 1 :]}" if end == len(id) else f"…{id[end - limit + 2 : end]}…"


def spec_name(session: Session) -> str:
    return PurePath(session.prd_path).name if session.prd_path else ""


def clock(moment: datetime) -> str:
    """Local time, with the date unless it is today."""
    local = moment.astimezone()
    return f"{local:%H:%M:%S}" if local.date() == now().astimezone().date() else f"{local:%Y-%m-%d %H:%M}"


def seconds(spans: list[Stretch]) -> float:
    return sum(max(((each.end or now()) - each.start).total_seconds(), 0) for each in spans)


def worked(spans: list[Stretch]) -> str:
    """The time at work; whole seconds while it runs, so that the figure does not jitter."""
    return duration(seconds(spans) if spans[-1].end else seconds(spans) // 1) if spans else ""


def attempts(task: Task) -> Iterator[tuple[Attempt, list[Stretch]]]:
    """Each attempt, with its share of the task's time at work."""
    for attempt, following in zip_longest(task.history, task.history[1:]):
        limit = attempt.ended_at or (following.started_at if following else None)
        cut = (
            Stretch(start=max(each.start, attempt.started_at), end=min(filter(None, (each.end, limit)), default=None))
            for each in task.spans
        )
        yield attempt, [each for each in cut if not each.end or each.start <= each.end]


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
