"""The main part of the live view: the session's state, its tasks, and what the user should know."""

import re
from collections.abc import Iterable

from loki.contract.session import Overview
from loki.contract.text import one_line
from loki.views import dashboard
from loki.views.document import CUT, Document, Paragraph, Table, dim, prose
from loki.views.layout import Row, at_most, lay_out
from loki.views.live.task_rows import FEW_OTHERS, count_urgent, task_rows
from loki.views.live.viewer import Viewer
from loki.views.names import short_ids

_ROOM_FOR_PHASES = 9
_ROOM_FOR_GAPS = 15
_MOST_STEPS = 6
_MOST_NOTES = 3
_ID_IN_A_STEP = 20
_STEP = re.compile(r"(\S+) \[(.+?)\] (?!-- )(\S.*)")  # neither a tool's indented output nor a line of Loki's own


def board(overview: Overview, viewer: Viewer, width: int, room: int) -> list[Row]:
    """Share out the rows: to urgent tasks first, then to steps, a few more tasks, notes, warnings and other tasks."""
    status = overview.status
    gap: list[Row] = [[]] if room >= _ROOM_FOR_GAPS else []

    def part(document: Document, limit: int) -> list[Row]:
        rows = at_most(lay_out(document, width), limit - len(gap))
        return gap + rows if rows else []

    top = lay_out(dashboard.head(overview, width, with_phases=room >= _ROOM_FOR_PHASES), width)
    top += part(dashboard.alerts(status, viewer.has_keys), max(room // 3, 2))
    free = room - len(top) - len(gap)

    def spare_beside(task_count: int) -> int:
        return free - 1 - min(task_count, len(overview.tasks))  # the table has a header

    urgent = count_urgent(overview.tasks)
    needed = urgent + 2 if viewer.selected else urgent + 1  # one row counts the tasks that have none
    spare = spare_beside(needed)
    steps = part(_latest_steps(viewer.steps, spare - len(gap)), spare)

    spare = spare_beside(urgent + FEW_OTHERS) - len(steps)
    note_count = min(max(spare // 2 - 1, 1), _MOST_NOTES)
    below = part(dashboard.notes(status, note_count), spare)
    below += part(dashboard.warnings(status), spare - len(below))
    below += steps

    table = task_rows(overview, viewer.selected, width, free - len(below))
    rows = top + gap + table + below if table else top + below
    notices = part([Paragraph(prose(notice, "dim")) for notice in viewer.notices], room + 1)
    if len(rows) + len(notices) <= room:
        rows += notices
    return rows


def _latest_steps(steps: list[str], room: int) -> Document:
    shown = min(room, _MOST_STEPS)
    if shown <= 0:
        return []
    return [Table([CUT], [[dim(step)] for step in steps[-shown:]])]


def steps_in(log: Iterable[str], overview: Overview) -> list[str]:
    """Pick the lines of the shared log that say what an agent does."""
    names = short_ids(overview.tasks, _ID_IN_A_STEP)
    steps = []
    for found in filter(None, map(_STEP.match, log)):
        time, name, text = found.groups()
        steps.append(one_line(f"{time} [{names.get(name, name)}] {text}", 300))
    return steps
