"""Draws a bar for each task on one time axis, to show what ran side by side and what waited."""

from bisect import bisect_right
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from loki.contract.base import now
from loki.contract.session import Overview, Task
from loki.contract.text import duration
from loki.views import words
from loki.views.document import LEFT, RIGHT, Document, Line, Paragraph, Part, Span, Table, dim, joined, line
from loki.views.names import task_names

_WORK = Span("█", "green")
_FAILED_TRY = Span("▒", "red")
_READY = Span("─", "yellow")
_WAITING = Span("·", "dim")
_LEGEND = {_WORK: "at work", _FAILED_TRY: "a failed try", _READY: "ready, no worker", _WAITING: "waiting"}
_GOOD_OUTCOMES = (None, "landed", "not-needed", "held")
_LONGEST_IDLE = 0.1  # as a share of the time in which some task ran
_WIDEST = 120
_BESIDE_THE_BARS = 16  # columns for the indent, the sign and the time


class _Work(NamedTuple):
    """A stretch of one attempt, and the mark that draws it."""

    start: datetime
    end: datetime
    mark: Span


class _Axis:
    """Maps a time to a column. A long stretch with no task at work, such as a night stopped, is shortened."""

    def __init__(self, work: list[_Work], columns: int) -> None:
        busy = _merged(work)
        self.columns = columns
        self.seconds_worked = sum(end - start for start, end in busy)
        self.is_shortened = False
        self._times: list[float] = []
        self._places: list[float] = []  # where each of the times is drawn, in seconds from the axis's start
        longest_idle = self.seconds_worked * _LONGEST_IDLE
        place = 0.0
        for start, end in busy:
            idle = start - self._times[-1] if self._times else 0
            if idle > longest_idle:
                idle = longest_idle
                self.is_shortened = True
            place += idle
            self._times += [start, end]
            self._places += [place, place + (end - start)]
            place += end - start

    def column(self, moment: datetime) -> int:
        time = min(max(moment.timestamp(), self._times[0]), self._times[-1])
        after = min(bisect_right(self._times, time), len(self._times) - 1)
        before = after - 1
        share = (time - self._times[before]) / (self._times[after] - self._times[before] or 1)
        place = self._places[before] + share * (self._places[after] - self._places[before])
        return round(place / (self._places[-1] or 1) * self.columns)


def _merged(work: list[_Work]) -> list[tuple[float, float]]:
    """Return the stretches in which any task was at work, as timestamps in order."""
    busy: list[tuple[float, float]] = []
    for each in sorted(work):
        start = each.start.timestamp()
        end = max(each.end.timestamp(), start)
        if busy and start <= busy[-1][1]:
            start, earlier_end = busy.pop()
            end = max(end, earlier_end)
        busy.append((start, end))
    return busy


def timeline(overview: Overview, width: int) -> Document:
    work = {task.id: _work_of(task) for task in overview.tasks}
    tasks = [task for task in overview.tasks if work[task.id]]
    if not tasks:
        return []
    tasks.sort(key=lambda task: work[task.id][0].start)
    names = task_names(tasks, width)
    columns = min(width, _WIDEST) - max(map(len, names.values())) - _BESIDE_THE_BARS
    all_work = []
    for task in tasks:
        all_work += work[task.id]
    axis = _Axis(all_work, max(columns, 10))
    ends = {task.id: task.completed_at for task in overview.tasks if task.completed_at}

    rows: list[list[Part]] = []
    used: set[Span] = set()
    for task in tasks:
        bar = _bar(task, work[task.id], ends, axis)
        used.update(bar)
        name = line(words.LOOKS[words.standing(task)].mark, " ", names[task.id])
        rows.append([name, _runs(bar), words.worked(task.spans)])
    scale = "0" + duration(axis.seconds_worked).rjust(axis.columns - 1)
    rows.append([None, dim(scale), None])
    return [Table([LEFT, LEFT, RIGHT], rows, depth=1, drawing=True), _legend(used, axis)]


def _work_of(task: Task) -> list[_Work]:
    work = []
    for attempt, spans in words.attempts(task):
        mark = _WORK if attempt.outcome in _GOOD_OUTCOMES else _FAILED_TRY
        work += [_Work(span.start, span.end or now(), mark) for span in spans]
    return work


def _bar(task: Task, work: list[_Work], ends: dict[str, datetime], axis: _Axis) -> list[Span]:
    """Return a mark for each column. `ends` has the time at which each finished task ended."""
    bar = [Span(" ")] * axis.columns

    def fill(first: int, end: int, mark: Span) -> None:
        bar[first:end] = [mark] * (end - first)

    started = work[0].start
    dependencies_ended = [ends[id] for id in task.depends_on if id in ends]
    ready = min(max([task.created_at, *dependencies_ended]), started)
    fill(axis.column(task.created_at), axis.column(work[-1].end), _WAITING)
    fill(axis.column(ready), axis.column(started), _READY)
    for each in work:  # however short it was, it gets a column
        first = min(axis.column(each.start), axis.columns - 1)
        fill(first, max(axis.column(each.end), first + 1), each.mark)
    return bar


def _runs(bar: list[Span]) -> Line:
    return [Span(mark.text * len(list(run)), mark.style) for mark, run in groupby(bar)]


def _legend(used: set[Span], axis: _Axis) -> Paragraph:
    entries: list[Part] = [line(mark, dim(f" {meaning}")) for mark, meaning in _LEGEND.items() if mark in used]
    if axis.is_shortened:
        entries.append(dim("(idle stretches are shortened)"))
    return Paragraph(line("  ", joined(entries, "  ")))
