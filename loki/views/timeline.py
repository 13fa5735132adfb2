"""A bar per task on one time axis: what ran side by side, and what waited."""

from bisect import bisect_right
from datetime import datetime
from itertools import groupby

from loki.contract.base import now
from loki.contract.session import Overview, Task
from loki.contract.text import duration
from loki.views import words
from loki.views.document import Document, Line, Paragraph, Part, Span, Table, dim, joined, line

_WORK, _SETBACK, _READY, _BLOCKED = Span("█", "green"), Span("▒", "red"), Span("─", "yellow"), Span("·", "dim")
_LEGEND = {_WORK: "at work", _SETBACK: "a failed try", _READY: "ready, no worker", _BLOCKED: "waiting"}
_LONGEST_IDLE = 0.1  # of the time in which some task ran


class _Axis:
    """Maps a time to a column. A long stretch with no task at work, such as a night stopped, is shortened."""

    def __init__(self, busy: list[tuple[datetime, datetime]], columns: int) -> None:
        merged: list[list[float]] = []
        for start, end in sorted((start.timestamp(), end.timestamp()) for start, end in busy):
            if merged and start <= merged[-1][1]:
                merged[-1][1] = max(merged[-1][1], end)
            else:
                merged.append([start, max(start, end)])
        self.worked = sum(end - start for start, end in merged)
        longest = self.worked * _LONGEST_IDLE
        self.times = [moment for stretch in merged for moment in stretch]
        self._places, self._columns, self.shortened = [0.0], columns, False
        for number in range(1, len(self.times)):
            step = self.times[number] - self.times[number - 1]
            if number % 2 == 0 and step > longest:
                step, self.shortened = longest, True
            self._places.append(self._places[-1] + step)

    def column(self, moment: datetime) -> int:
        time = min(max(moment.timestamp(), self.times[0]), self.times[-1])
        after = min(bisect_right(self.times, time), len(self.times) - 1)
        share = (time - self.times[after - 1]) / (self.times[after] - self.times[after - 1] or 1)
        place = self._places[after - 1] + share * (self._places[after] - self._places[after - 1])
        return round(place / (self._places[-1] or 1) * self._columns)


def timeline(overview: Overview, width: int) -> Document:
    tries = {task.id: found for task in overview.tasks if (found := _tries(task))}
    if not tries:
        return []
    tasks = sorted((task for task in overview.tasks if task.id in tries), key=lambda task: tries[task.id][0][0])
    names = words.task_names(tasks, width)
    columns = max(min(width, 120) - max(map(len, names.values())) - 16, 10)
    axis = _Axis([(start, end) for each in tries.values() for start, end, _ in each], columns)
    ends = {task.id: task.completed_at for task in overview.tasks if task.completed_at}
    rows: list[list[Part]] = []
    used: set[Span] = set()
    for task in tasks:
        started = tries[task.id][0][0]
        ready = min(max([task.created_at, *(ends[each] for each in task.depends_on if each in ends)]), started)
        bar = [Span(" ")] * columns
        for start, end, mark in [(task.created_at, tries[task.id][-1][1], _BLOCKED), (ready, started, _READY)]:
            bar[axis.column(start) : axis.column(end)] = [mark] * (axis.column(end) - axis.column(start))
        for start, end, mark in tries[task.id]:
            first = min(axis.column(start), columns - 1)
            length = max(axis.column(end) - first, 1)
            bar[first : first + length] = [mark] * length
        used.update(bar)
        rows.append(
            [line(words.LOOKS[words.standing(task)].mark, " ", names[task.id]), _runs(bar), words.worked(task.spans)]
        )
    total = duration(axis.worked)
    rows.append([None, dim("0" + total.rjust(columns - 1)), None])
    legend: list[Part] = [line(mark, dim(f" {meaning}")) for mark, meaning in _LEGEND.items() if mark in used]
    legend += [dim("(idle stretches are shortened)")] * axis.shortened
    return [Table("llr", rows, depth=1, drawing=True), Paragraph(line("  ", joined(legend, "  ")))]


def _tries(task: Task) -> list[tuple[datetime, datetime, Span]]:
    return [
        (
            each.start,
            each.end or now(),
            _WORK if attempt.outcome in (None, "landed", "not-needed", "held") else _SETBACK,
        )
        for attempt, spans in words.attempts(task)
        for each in spans
    ]


def _runs(bar: list[Span]) -> Line:
    return [Span(mark.text * len(list(run)), mark.style) for mark, run in groupby(bar)]
