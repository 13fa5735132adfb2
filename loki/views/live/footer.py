"""The last lines of the live view: a message or a question, and the keys."""

from rich.cells import cell_len

from loki.views.document import Line, Paragraph, Span, bold, dim, joined, line, prose, size
from loki.views.layout import Row, lay_out, styled
from loki.views.live.viewer import Hint, Question, Viewer

_MESSAGE_LINES = 3
_SHOWN_AFTER_CURSOR = 8


def footer(viewer: Viewer, width: int) -> list[Row]:
    rows = []
    text = viewer.confirming or viewer.message
    if viewer.typing:
        rows = [styled(_typed_line(viewer.typing, width))]
    elif text:
        rows = lay_out([Paragraph(prose(text, "bold"))], width)[:_MESSAGE_LINES]
    return [*rows, styled(_hints(viewer.hints, width))]


def _typed_line(question: Question, width: int) -> Line:
    """Show the text around the cursor. Text that is too long loses its start."""
    label = f"{question.label}: "
    before = question.before_cursor[-width:].replace("\n", "↵")
    after = question.after_cursor[:width].replace("\n", "↵")
    while before and cell_len(label + before + after[:_SHOWN_AFTER_CURSOR]) >= width:
        before = before[1:]
    return line(Span(label, "bold magenta"), before, bold("▏"), after)


def _hints(hints: list[Hint], width: int) -> Line:
    shown = [line(Span(hint.key, "bold cyan"), dim(f" {hint.does}")) for hint in hints]
    while len(shown) > 1 and size(joined(shown, "  ")) > width:
        del shown[-2]
    return joined(shown, "  ")
