"""The parts of a session's status, which `loki status` prints and the live view arranges."""

from collections import Counter, defaultdict

from loki.contract.base import now
from loki.contract.session import Cooldown, Overview, SessionStatusResponse, Task
from loki.contract.status import PhaseStatus, SessionStatus
from loki.contract.text import count, duration, one_line
from loki.views import tasks, words
from loki.views.commands import answer_command
from loki.views.document import (
    CUT,
    GAP,
    LEFT,
    Document,
    Paragraph,
    Part,
    Span,
    Table,
    bold,
    dim,
    joined,
    line,
    paragraphs,
    prose,
)
from loki.views.progress import progress

URGENT = ("running", "frozen", "asks", "failed")
"""The standings of the tasks that get a row before any other."""

_LESS_URGENT = ("queued", "completed", "pending")
_WIDTH_OF_ALL_PHASES = 77
_SNAPSHOT_TASKS = 30
_TASKS_AMONG_SEVERAL = 4
_RECENT = 3


def snapshots(overviews: list[Overview], width: int | None) -> Document:
    """Show several sessions, one under the other, each with fewer of its tasks."""
    document: Document = []
    for overview in overviews:
        document += [*snapshot(overview, width, _TASKS_AMONG_SEVERAL), GAP]
    ids = ", ".join(overview.status.session.id for overview in overviews)
    return [*document, *paragraphs(f"{len(overviews)} sessions: {ids}. `-s ID` picks one.", style="dim")]


def snapshot(overview: Overview, width: int | None, most_tasks: int = _SNAPSHOT_TASKS) -> Document:
    """Show a session as `loki status` prints it."""
    status = overview.status
    shown, hidden = choose(overview.tasks, max(most_tasks, status.tasks.running))
    table: Document = []
    if shown:
        table.append(tasks.table(shown, width))
    if hidden:
        table.append(Paragraph(line(more(hidden), prose("; `loki tasks` lists all", "dim"))))
    next_step = paragraphs(status.session.next_step) if status.session.next_step else []

    document = head(overview, width)
    for group in (alerts(status, has_keys=False), table, notes(status), warnings(status), next_step):
        if group:
            document += [GAP, *group]
    return document


def head(overview: Overview, width: int | None, with_phases: bool = True) -> Document:
    """Show the session's state, its phases and its progress."""
    session = overview.status.session
    look = words.LOOKS[session.status]
    title: list[Part] = [
        Span(f"{look.sign} {session.status}", f"bold {look.style}"),
        words.worked(session.spans),
        one_line(words.spec_name(session), 24),
        session.provider,
        dim(session.branch),
    ]
    document: Document = [Table([CUT], [[joined(title)]])]
    if with_phases:
        document.append(_phases(overview.status, width))
    document.append(progress(overview, width))
    for phase in overview.status.phases:
        if phase.status is PhaseStatus.RUNNING and phase.detail:
            document.append(Table([LEFT, CUT], [[bold(f"{phase.phase}:"), phase.detail]]))
    return document


def _phases(status: SessionStatusResponse, width: int | None) -> Table:
    names: list[Part] = []
    for phase in status.phases:
        look = words.LOOKS[words.standing(phase)]
        name = Span(phase.phase)
        if phase.status is PhaseStatus.RUNNING:
            name = bold(phase.phase)
        elif look.style == "dim":
            name = dim(phase.phase)
        names.append(line(look.mark, " ", name))
    rows = [names]
    if width and width < _WIDTH_OF_ALL_PHASES:
        rows = [names[:3], names[3:]]
    return Table([LEFT] * len(rows[0]), rows)


def alerts(status: SessionStatusResponse, has_keys: bool) -> Document:
    """Show what the user must not miss: questions, limits, and why the session does not run."""
    document: Document = []
    for task in status.active_tasks:
        if task.question:
            document.append(_question(task.id, task.question, has_keys))
    document += [_limit(cooldown) for cooldown in status.cooldowns]
    session = status.session
    if session.reason and session.status is not SessionStatus.RUNNING:
        document += paragraphs(session.reason, words.LOOKS[session.status].mark)
    elif session.reason and not document:
        document += paragraphs(session.reason, words.WARNING.mark)
    return document


def _question(task_id: str, question: str, has_keys: bool) -> Paragraph:
    text = line(bold(f"{task_id}: "), one_line(question, 400 if has_keys else 4000))
    if not has_keys:
        text += prose(f" To answer: `{answer_command(task_id)}`", "dim")
    return Paragraph(text, Span(" QUESTION ", "reverse bold magenta"))


def _limit(cooldown: Cooldown) -> Paragraph:
    seconds = max(int((cooldown.until - now()).total_seconds()), 0)
    lead = bold(f"{cooldown.provider} waits until {words.clock(cooldown.until)} ({duration(seconds)}): ")
    return Paragraph(line(lead, one_line(cooldown.reason)), Span(" LIMIT ", "reverse bold yellow"))


def notes(status: SessionStatusResponse, recent: int = _RECENT) -> Document:
    """Show the user's latest notes, and which agents have had each."""
    if not status.notes:
        return []
    rows: list[list[Part]] = []
    earlier = len(status.notes) - recent
    if earlier > 0:
        rows.append([None, dim(count(earlier, "earlier note"))])
    for note in status.notes[-recent:]:
        addressee = dim(f"for {note.task_id}: ") if note.task_id else None
        rows.append([bold(note.id), line(addressee, one_line(note.text))])
        rows.append([None, words.receipts(note, 6)])
    return [Table([LEFT, CUT], rows)]


def warnings(status: SessionStatusResponse) -> Document:
    return [Paragraph(prose(one_line(text, 400)), words.WARNING.mark) for text in status.warnings[-_RECENT:]]


def choose(all_tasks: list[Task], room: int) -> tuple[list[Task], list[Task]]:
    """Return the tasks that get a row, and the rest. Both stay in the plan's order, so that no two rows ever swap."""
    chosen = {task.id for task in _most_telling_first(all_tasks)[:room]}
    shown = [task for task in all_tasks if task.id in chosen]
    hidden = [task for task in all_tasks if task.id not in chosen]
    return shown, hidden


def _most_telling_first(all_tasks: list[Task]) -> list[Task]:
    groups: dict[str, list[Task]] = defaultdict(list)
    for task in all_tasks:
        groups[words.standing(task)].append(task)
    groups["queued"].sort(key=lambda task: task.priority)
    groups["completed"].sort(key=lambda task: task.completed_at or task.created_at, reverse=True)
    ranked = []
    for standings, first in ((URGENT, 1), (_LESS_URGENT, _RECENT)):
        for standing in standings:  # a few of each, so that no large group hides the others
            ranked += groups[standing][:first]
        for standing in standings:
            ranked += groups[standing][first:]
    return ranked + groups["skipped"]


def more(hidden: list[Task]) -> Span:
    """Count the tasks that got no row, by their standing."""
    counts = Counter(map(words.standing, hidden))
    groups = [f"{counts[each]} {each}" for each in (*URGENT, *_LESS_URGENT, "skipped") if counts[each]]
    return dim(f"… {len(hidden)} more: {', '.join(groups)}")
