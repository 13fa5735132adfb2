"""One picture of the live view: as many lines as the window has, none wider than it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment

from loki.contract.session import Overview, Task
from loki.contract.status import SessionStatus, TaskStatus
from loki.contract.text import one_line
from loki.views import dashboard, tasks, words
from loki.views.document import Document, Paragraph, Part, Span, Table, dim, joined, line, prose, size
from loki.views.layout import Row, lay_out, shorten, styled

_WIDE = 110  # from here on, a task's title and its activity fit side by side
_NARROW = 70
_STEPS = 6
_SHORT_ID = 20
_OTHER_ROWS = 4
_HEADER = ("  TASK", "STATE      ", "TRY", "  TIME", " COST")  # padded, so that no column jumps
_TIGHT = ("  TASK", "STATE", "#", "TIME", "COST")

_STEP = re.compile(r"(\S+) \[(.+?)\] (?!-- )(\S.*)")  # neither a tool's indented output nor a line of Loki's own
_KEYS = {
    "i": "A note for all agents: those at work, and every later one.",
    "a": "Answer the question of a task.",
    "p": "Freeze every agent and check, or let them go on.",
    "s": "Stop the session. All work is kept for `loki resume`.",
    "d, q": "Leave this view. The session goes on.",
    "↑↓, k j": "Choose a task. Tab: the next that runs, asks or has failed.",
    "l, Enter": "Its live log, and back.",
    "PgUp PgDn": "Scroll the tasks or the log. Home and End go all the way.",
}


@dataclass
class Viewer:
    """What the person at the terminal has done to the view."""

    has_keys: bool = True
    owns_session: bool = False
    """Ctrl-C stops the session."""
    notices: list[str] = field(default_factory=list)
    selected: str | None = None
    log: list[str] | None = None
    """The end of the selected task's log, while that is shown."""
    back: int = 0
    """By how many lines that log is scrolled."""
    steps: list[str] = field(default_factory=list)
    asking: str | None = None
    typed: tuple[str, str] = ("", "")
    """Before and after the cursor."""
    confirming: bool = False
    helping: bool = False
    message: str | None = None


def frame(overview: Overview, viewer: Viewer, width: int, height: int) -> list[Row]:
    inner = max(width - 2, 1)
    foot = _foot(overview, viewer, inner)[-height:]
    room = height - len(foot)
    body = (_help if viewer.helping else _board if viewer.log is None else _log)(overview, viewer, inner, room)
    lines = [*_at_most(body, room), *[[]] * room][:room] + foot
    return [[Segment(" "), *shorten(each, inner)] if each else [] for each in lines]


def steps(log: Iterable[str], overview: Overview) -> list[str]:
    """Of the log of all agents, the lines on what they do."""
    found = (step.groups() for step in map(_STEP.match, log) if step)
    short = words.short_ids(overview.tasks, _SHORT_ID)
    return [one_line(f"{time} [{short.get(name, name)}] {text}", 300) for time, name, text in found]


def _at_most(lines: list[Row], limit: int) -> list[Row]:
    """The last one says that others are missing."""
    return [*lines[: limit - 1], [*lines[limit - 1], Segment(" …")]] if 0 < limit < len(lines) else lines[:limit]


def _help(overview: Overview, viewer: Viewer, width: int, room: int) -> list[Row]:
    keys = {**_KEYS, "Ctrl-C": "Stop the session." if viewer.owns_session else _KEYS["d, q"]}
    return lay_out([Table("lw", [(Span(key, "bold cyan"), prose(does)) for key, does in keys.items()])], width)


def _board(overview: Overview, viewer: Viewer, width: int, room: int) -> list[Row]:
    """The room goes to urgent tasks, then to the steps, a few more tasks, notes, warnings and the other tasks."""
    status, total = overview.status, len(overview.tasks)
    gap: list[Row] = [[]] * (room > 14)

    def part(document: Document, limit: int) -> list[Row]:
        lines = lay_out(document, width)
        return gap + _at_most(lines, limit - len(gap)) if lines and limit > len(gap) else []

    top = lay_out(dashboard.head(overview, width, with_phases=room > 8), width)
    top += part(dashboard.alerts(status, viewer.has_keys), max(room // 3, 2))
    urgent = sum(words.standing(task) in dashboard.URGENT for task in overview.tasks)
    free = room - len(top) - len(gap)
    spare = free - 1 - min(total, urgent + 1 + bool(viewer.selected))
    latest = viewer.steps[::-1][: max(min(spare - len(gap), _STEPS), 0)][::-1]
    feed = part([Table("s", [[dim(each)] for each in latest])], spare)
    spare = min(spare, free - 1 - min(total, urgent + _OTHER_ROWS)) - len(feed)
    below = part(dashboard.notes(status, min(max(spare // 2 - 1, 1), 3)), spare)
    below += part(dashboard.warnings(status), spare - len(below)) + feed
    rows = _rows(overview.tasks, urgent, viewer, width, free - len(below))
    body = top + (gap + rows if rows else []) + below
    notices = part([Paragraph(prose(each, "dim")) for each in viewer.notices], room + 1)
    return body + notices * (len(body) + len(notices) <= room)


def _rows(ordered: list[Task], urgent: int, viewer: Viewer, width: int, room: int) -> list[Row]:
    if not ordered or room < 2:
        return []
    wide, names = width >= _WIDE, [task.id for task in ordered]
    busy = sum(task.status is TaskStatus.RUNNING for task in ordered)
    two_lines = not wide and 1 + busy + min(len(ordered), urgent + _OTHER_ROWS) <= room
    fit = room - 1 - busy * two_lines
    fit = max(fit - (fit < len(ordered)), 1)
    if viewer.selected in names:
        shown, rest = _around(ordered, names.index(viewer.selected), fit)
    else:
        shown, hidden = dashboard.choose(ordered, fit)
        rest = dashboard.more(hidden)
    priced, name_width = tasks.any_priced(ordered), min(max(map(len, names)), width // 5)
    short = words.short_ids(ordered, name_width)
    title_width = min(max(len(task.title) for task in shown), (width - name_width - 40) // 2)

    def row(task: Task) -> list[Part]:
        running, doing = task.status is TaskStatus.RUNNING, words.doing(task)
        style = "reverse" if task.id == viewer.selected else "bold" * running
        name = Span(_exactly(short[task.id], name_width), style)
        text = _exactly(task.title, title_width) if wide else one_line(task.title)
        title = Span(text, "dim" * (not running and task.status is not TaskStatus.FAILED))
        if not wide and doing and (task.status is TaskStatus.FAILED or (running and not two_lines)):
            title = doing
        *figures, cost = [each or " " for each in tasks.figures(task, priced)]
        return [
            line("▸ " if task.id == viewer.selected else "  ", name),
            *figures,
            cost if priced else None,
            title,
            (doing or " ") if wide else None,
        ]

    remarks = [words.doing(task) if two_lines and task.status is TaskStatus.RUNNING else None for task in shown]
    header = (*(_HEADER if width > _NARROW else _TIGHT), "TITLE" if wide else "WHAT", "NOW")
    lines = lay_out([Table("llrrrls" if wide else "llrrrsl", [*map(row, shown)], header, remarks=remarks)], width)
    return [*lines, styled(line("  ", rest))] if len(shown) < len(ordered) else lines


def _around(ordered: list[Task], place: int, fit: int) -> tuple[list[Task], Span]:
    """A task amid its neighbours in the plan, and a word on the rest."""
    first = max(min(place - fit // 2, len(ordered) - fit), 0)
    return ordered[first : first + fit], dim(f"… {first} above, {len(ordered) - first - fit} below; Esc: the overview")


def _exactly(text: str, width: int) -> str:
    text = one_line(text)
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…"


def _log(overview: Overview, viewer: Viewer, width: int, room: int) -> list[Row]:
    task = next((task for task in overview.tasks if task.id == viewer.selected), None)
    name = words.task_names(overview.tasks, width).get(viewer.selected or "", "All output")
    title: list[Part] = [words.task_state(task), words.worked(task.spans), task.title] if task else []
    text: Document = [Paragraph(line(each[9:].expandtabs(4)), dim(each[:8])) for each in viewer.log or []]
    lines = lay_out(text or [Paragraph([dim("No output yet.")])], width)
    behind = dim(f"{viewer.back} lines back, held until End") if viewer.back else None
    top = [joined([behind, Span(name, "bold"), *title]), [dim("─" * width)]]
    return [*map(styled, top), *lines[-max(room - 2, 1) :]]


def _foot(overview: Overview, viewer: Viewer, width: int) -> list[Row]:
    status = overview.status
    message = lay_out([Paragraph(prose(viewer.message, "bold"))], width)[:3] if viewer.message else []
    keys = {"Ctrl-C": "stop" if viewer.owns_session else "leave"}
    if viewer.asking is not None:
        lead = Span(f"{viewer.asking}: ", "bold magenta")
        before, after = (each.replace("\n", "↵") for each in (viewer.typed[0][-width:], viewer.typed[1][:width]))
        while before and cell_len(lead.text + before + after[:8]) >= width:
            before = before[1:]
        message, keys = [styled(line(lead, before, Span("▏", "bold"), after))], {"Enter": "send", "Esc": "cancel"}
    elif viewer.confirming:
        message = [styled([Span("Stop the session? All work is kept.", "bold")])]
        keys = {"y": "stop", "n": "go on"}
    elif viewer.helping:
        keys = {"any key": "back"}
    elif viewer.has_keys:
        keys = {
            **({"a": "answer"} if any(task.question for task in status.active_tasks) else {}),
            "i": "inject",
            "p": "resume" if status.session.status is SessionStatus.PAUSED else "pause",
            "s": "stop",
            "d": "detach",
            "l": "log" if viewer.log is None else "back",
            "?": "keys",
            "↑↓": "task",
        }
    hints = [line(Span(key, "bold cyan"), dim(f" {does}")) for key, does in keys.items()]
    while len(hints) > 1 and size(joined(hints, " ")) > width:
        hints.pop()
    return [*message, styled(joined(hints, "  " if size(joined(hints, "  ")) <= width else " "))]
