"""The live view's picture of a plan that waits for approval."""

from loki.contract.pending_plan import PendingPlan
from loki.contract.text import count
from loki.views import pending_plan, words
from loki.views.document import Span, dim, joined, line, size
from loki.views.layout import Row, lay_out, styled
from loki.views.live.frame import MARGINS, framed
from loki.views.live.viewer import Viewer

_FIXED_ROWS = 3  # the title, the rule and the keys


def frame(found: PendingPlan, viewer: Viewer, scrolled: int, width: int, height: int) -> list[Row]:
    return framed(lambda inner, room: _body(found, scrolled, inner, room), viewer, width, height)


def furthest_scroll(found: PendingPlan, width: int, height: int) -> int:
    return len(_rows(found, max(width - MARGINS, 1))) - (height - _FIXED_ROWS)


def question(found: PendingPlan) -> str:
    """Ask for the approval, with the estimate, which may have scrolled out of sight."""
    time, cost = pending_plan.figures(found.estimate)
    return f"Start {count(len(found.tasks), 'task')}? Time: {time}. Cost: {cost}."


def _body(found: PendingPlan, scrolled: int, width: int, room: int) -> list[Row]:
    waits = line(words.QUESTION.mark, " ", Span("waits for your approval", f"bold {words.QUESTION.style}"))
    title = joined([waits, f"a plan of {count(len(found.tasks), 'task')}", dim(f"session {found.session_id}")])
    rows = _rows(found, width)
    fit = max(room - 2, 0)
    above = max(min(scrolled, len(rows) - fit), 0)
    shown = rows[above : above + fit]
    blank: list[Row] = [[] for _ in range(fit - len(shown))]
    return [styled(title), *shown, *blank, _rule(above, len(rows) - above - len(shown), width)]


def _rows(found: PendingPlan, width: int) -> list[Row]:
    return lay_out(pending_plan.details(found), width)


def _rule(above: int, below: int, width: int) -> Row:
    """Draw the line under the plan, which says how much of it is out of sight."""
    start = line(dim("──"))
    if above:
        start += line(dim(f" ↑ {count(above, 'line')} above "))
    if below:
        start += line(Span(f" ↓ {count(below, 'more line')} ", "bold cyan"))
    return styled(line(start, dim("─" * (width - size(start)))))
