"""The line of a session's status that has the progress bar, the time left and what is spent."""

from loki.contract.session import Overview, TaskSummary
from loki.contract.text import duration
from loki.views import words
from loki.views.document import CUT, GUTTER, LEFT, Block, Line, Paragraph, Part, Span, Table, joined, size
from loki.views.estimate import seconds_left

_SHORTEST_BAR = 10
_LONGEST_BAR = 30


def progress(overview: Overview, width: int | None) -> Block:
    """Show the progress. A pipe gets no bar; a narrow window gets two lines, and may lose the time left."""
    status = overview.status
    bar_length = max(_SHORTEST_BAR, min((width or 0) // 4, _LONGEST_BAR))
    done = _counts(status.tasks)
    left = seconds_left(overview)
    if left is not None:
        with_time = joined([done, f"about {_roughly(left)} left"])
        if not width or bar_length + GUTTER + size(with_time) <= width:
            done = with_time
    spent = joined(words.spending(status.usage, status.budget))
    together = joined([done, spent])
    if not width or not status.tasks.total:
        return Paragraph(together)
    bar = _bar(status.tasks, bar_length)
    if bar_length + GUTTER + size(together) > width:
        return Table([LEFT, CUT], [[bar, done], [None, spent]])
    return Table([LEFT, CUT], [[bar, together]])


def _counts(counts: TaskSummary) -> Line:
    parts: list[Part] = [f"{counts.completed}/{counts.total} landed" if counts.total else "no tasks yet"]
    if counts.failed:
        parts.append(Span(f"{counts.failed} failed", "red"))
    if counts.skipped:
        parts.append(f"{counts.skipped} skipped")
    return joined(parts)


def _roughly(seconds: float) -> str:
    """Round to 5 seconds below a minute, to a minute below an hour, and to 5 minutes above."""
    if seconds < 55:
        return f"{max(round(seconds / 5), 1) * 5}s"
    if seconds < 3570:
        return f"{round(seconds / 60)}m"
    return duration(round(seconds / 300) * 300)


def _bar(counts: TaskSummary, length: int) -> Line:
    shares = (
        (counts.completed + counts.skipped, "█", "green"),
        (counts.failed, "▓", "red"),
        (counts.running, "▒", "blue"),
        (counts.pending, "░", "dim"),
    )
    bar: Line = []
    counted = 0
    for number, mark, style in shares:
        counted += number
        edge = length * counted // counts.total
        bar.append(Span(mark * (edge - size(bar)), style))
    return bar
