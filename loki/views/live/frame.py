"""One picture of the live view: as many lines as the window has, none wider than it."""

from collections.abc import Callable
from functools import partial

from rich.segment import Segment

from loki.contract.session import Overview
from loki.views.document import LEFT, WRAP, Span, Table, prose
from loki.views.layout import Row, at_most, lay_out, shorten
from loki.views.live.board import board
from loki.views.live.footer import footer
from loki.views.live.pane import pane
from loki.views.live.viewer import Hint, Viewer

MARGINS = 2
"""The columns that stay empty: one on each side."""

_SMALLEST_PANE = 5
_PANE_SHARE = 0.4
_ROOM_TO_SHARE = 18  # with this many rows, the tasks give way to the pane of the one that is selected
_ROOM_TO_SPARE = 36  # with this many, they give way to it always


def frame(overview: Overview, viewer: Viewer, width: int, height: int) -> list[Row]:
    return framed(partial(_body, overview, viewer), viewer, width, height)


def framed(draw_body: Callable[[int, int], list[Row]], viewer: Viewer, width: int, height: int) -> list[Row]:
    """Put the footer under a body, which is drawn for the width and the number of rows that are left."""
    inner = max(width - MARGINS, 1)
    foot = footer(viewer, inner)[-height:]
    room = height - len(foot)
    body = at_most(draw_body(inner, room), room)
    blank: list[Row] = [[] for _ in range(room - len(body))]
    return [[Segment(" "), *shorten(row, inner)] if row else [] for row in body + blank + foot]


def _body(overview: Overview, viewer: Viewer, width: int, room: int) -> list[Row]:
    if viewer.help is not None:
        return _help(viewer.help, width)
    if not viewer.pane:
        return board(overview, viewer, width, room)
    if viewer.zoomed:
        return pane(overview, viewer.pane, width, room)
    reserved = 0
    if room >= (_ROOM_TO_SHARE if viewer.selected else _ROOM_TO_SPARE):
        reserved = int(room * _PANE_SHARE)
    rows = board(overview, viewer, width, room - reserved)
    left = room - len(rows) - 1
    if left < _SMALLEST_PANE:
        return rows
    return [*rows, [], *pane(overview, viewer.pane, width, left)]


def _help(keys: list[Hint], width: int) -> list[Row]:
    rows = [(Span(hint.key, "bold cyan"), prose(hint.does)) for hint in keys]
    return lay_out([Table([LEFT, WRAP], rows)], width)
