"""The live view's second pane: its frame, and the content of its tabs."""

from collections.abc import Iterable

from loki.contract.session import Overview, Task
from loki.views import listings, tasks, words
from loki.views.document import Document, Line, Paragraph, Part, Span, bold, dim, joined, line, size
from loki.views.layout import Row, lay_out, styled
from loki.views.live.viewer import Pane
from loki.views.names import task_names

_LONGEST_LINE = 2000
_TIME_STAMP = len("12:34:56")


def pane(overview: Overview, shown: Pane, width: int, room: int) -> list[Row]:
    """Draw the tabs, a title and as much of the content as fits."""
    fit = max(room - 2, 1)
    if shown.from_end:
        end = len(shown.content) - shown.scrolled
        rows = lay_out(shown.content[max(end - fit, 0) : end], width)[-fit:]
    else:
        rows = lay_out(shown.content[shown.scrolled : shown.scrolled + fit], width)[:fit]
    return [styled(_tabs(shown, width)), styled(_title(overview, shown, width)), *rows]


def _tabs(shown: Pane, width: int) -> Line:
    """Draw a rule with the tabs on it. The open tab has brackets, so that colour is not needed."""
    names = [Span(f"[{tab}]", "bold cyan") if tab == shown.tab else dim(f" {tab} ") for tab in shown.tabs]
    start = line(dim("── "), joined(names, " "), " ")
    return line(start, dim("─" * (width - size(start))))


def _title(overview: Overview, shown: Pane, width: int) -> Line:
    parts: list[Part] = []
    if shown.scrolled and shown.from_end:
        parts.append(dim(f"{shown.scrolled} lines back, held until End"))
    elif shown.scrolled:
        parts.append(dim(f"{shown.scrolled} lines down"))
    task = next((task for task in overview.tasks if task.id == shown.task_id), None)
    if task:
        name = task_names(overview.tasks, width)[task.id]
        parts += [bold(name), words.task_state(task), words.worked(task.spans), task.title]
    else:
        parts.append(bold("The whole session"))
    return joined(parts)


def nothing(text: str) -> Document:
    """Say why a tab is empty."""
    return [Paragraph(line(dim(text)))]


def log(lines: Iterable[str]) -> Document:
    """Show the lines of a log, each wrapped beside its time."""
    document: Document = []
    for text in lines:
        message = text[_TIME_STAMP + 1 : _LONGEST_LINE].expandtabs(4)
        document.append(Paragraph(line(message), dim(text[:_TIME_STAMP])))
    return document or nothing("No output yet.")


def diff(lines: Iterable[str]) -> Document:
    """Show the lines of a patch in its colours."""
    shortened = (text[:_LONGEST_LINE] for text in lines)
    spans = (Span(span.text.expandtabs(4), span.style) for span in listings.patch(shortened))
    document: Document = [Paragraph(line(span)) for span in spans]
    return document or nothing("No change yet. A task's work is saved when its agent's turn ends.")


def failure(task: Task) -> Document:
    """Show why a task failed or, if it goes on, why its latest try was turned down."""
    turned_down = [attempt for attempt in task.history if attempt.detail]
    if task.error:
        return _wrapped(task.error)
    if not turned_down:
        return nothing("Nothing has failed.")
    attempt = turned_down[-1]
    heading = Paragraph(line(dim("An earlier try: "), tasks.outcome(task, attempt)))
    return [heading, *_wrapped(attempt.detail or "")]


def _wrapped(text: str) -> Document:
    return [Paragraph(line(each.expandtabs(4))) for each in text.rstrip().split("\n")]
