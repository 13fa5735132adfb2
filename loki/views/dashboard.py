"""The parts of a session's status, which `loki status` prints and the live view arranges."""

from collections import Counter, defaultdict
from shlex import quote

from loki.contract.base import now
from loki.contract.session import Overview, SessionStatusResponse, Task
from loki.contract.status import PhaseStatus
from loki.contract.text import count, duration, one_line
from loki.views import tasks, words
from loki.views.document import (
    GAP,
    Document,
    Line,
    Paragraph,
    Part,
    Span,
    Table,
    dim,
    joined,
    line,
    paragraphs,
    prose,
    size,
    when,
)
from loki.views.estimate import seconds_left

_PHASES_IN_A_ROW = 77
_SNAPSHOT_TASKS = 30
_RECENT = 3
URGENT = ("running", "frozen", "asks", "failed")
_OTHERS = ("queued", "completed", "pending")


def snapshot(overview: Overview, width: int | None) -> Document:
    status, session = overview.status, overview.status.session
    shown, rest = choose(overview.tasks, max(_SNAPSHOT_TASKS, status.tasks.running))
    table: Document = [tasks.table(shown, width)] if shown else []
    if rest:
        table.append(Paragraph(line(more(rest), prose("; `loki tasks` lists all", "dim"))))
    step = paragraphs(session.next_step) if session.next_step else []
    groups = [alerts(status, keys=False), table, notes(status), warnings(status), step]
    return [*head(overview, width), *(block for group in groups if group for block in (GAP, *group))]


def head(overview: Overview, width: int | None, with_phases: bool = True) -> Document:
    status, session = overview.status, overview.status.session
    look = words.LOOKS[session.status]
    title: list[Part] = [
        Span(f"{look.sign} {session.status}", f"bold {look.style}"),
        words.worked(session.spans),
        one_line(words.spec_name(session), 24),
        session.provider,
        dim(session.branch),
    ]
    names: list[Part] = []
    for each in status.phases:
        look = words.LOOKS[words.standing(each)]
        style = "bold" if each.status is PhaseStatus.RUNNING else "dim" * (look.style == "dim")
        names.append(line(look.mark, " ", Span(each.phase, style)))
    rows = [names] if (width or _PHASES_IN_A_ROW) >= _PHASES_IN_A_ROW else [names[:3], names[3:]]
    return [
        Table("s", [[joined(title)]]),
        *when(with_phases, Table("l" * len(rows[0]), rows)),
        *_progress(overview, width),
        *(
            Table("ls", [[Span(f"{each.phase}:", "bold"), each.detail]])
            for each in status.phases
            if each.status is PhaseStatus.RUNNING and each.detail
        ),
    ]


def _progress(overview: Overview, width: int | None) -> Document:
    status, counts = overview.status, overview.status.tasks
    left = seconds_left(overview)
    done = joined(
        [
            f"{counts.completed}/{counts.total} landed" if counts.total else "no tasks yet",
            Span(f"{counts.failed} failed", "red") if counts.failed else None,
            f"{counts.skipped} skipped" if counts.skipped else None,
        ]
    )
    length = max(10, min((width or 0) // 4, 30))
    if left is not None:
        longer = joined([done, f"about {_roughly(left)} left"])
        done = done if width and length + 2 + size(longer) > width else longer
    spent = joined(words.spending(status.usage, status.budget))
    if not width or not counts.total:
        return [Paragraph(joined([done, spent]))]
    if length + size(done) + size(spent) + 5 > width:
        return [Table("ls", [[_bar(status, length), done], [None, spent]])]
    return [Table("ls", [[_bar(status, length), joined([done, spent])]])]


def _roughly(seconds: float) -> str:
    if seconds < 55:
        return f"{max(round(seconds / 5), 1) * 5}s"
    return f"{round(seconds / 60)}m" if seconds < 3570 else duration(round(seconds / 300) * 300)


def _bar(status: SessionStatusResponse, length: int) -> Line:
    counts, bar, reached, drawn = status.tasks, [], 0, 0
    for number, mark, style in (
        (counts.completed + counts.skipped, "█", "green"),
        (counts.failed, "▓", "red"),
        (counts.running, "▒", "blue"),
        (counts.pending, "░", "dim"),
    ):
        reached += number
        edge = length * reached // counts.total
        bar.append(Span(mark * (edge - drawn), style))
        drawn = edge
    return bar


def alerts(status: SessionStatusResponse, keys: bool) -> Document:
    """What the user must not miss: questions, limits, and why the session does not run."""
    found: Document = []
    for task in status.active_tasks:
        if task.question:
            how = "" if keys else f' To answer: `loki inject --task {quote(task.id)} "..."`'
            text = line(Span(f"{task.id}: ", "bold"), one_line(task.question, 400 if keys else 4000))
            found.append(Paragraph(line(text, prose(how, "dim")), Span(" QUESTION ", "reverse bold magenta")))
    for each in status.cooldowns:
        wait = duration(max((each.until - now()).total_seconds() // 1, 0))
        text = line(
            Span(f"{each.provider} waits until {words.clock(each.until)} ({wait}): ", "bold"), one_line(each.reason)
        )
        found.append(Paragraph(text, Span(" LIMIT ", "reverse bold yellow")))
    session = status.session
    if session.reason and (session.status != "running" or not found):
        look = words.WARNING if session.status == "running" else words.LOOKS[session.status]
        found += paragraphs(session.reason, look.mark)
    return found


def notes(status: SessionStatusResponse, recent: int = _RECENT) -> Document:
    rows: list[list[Part]] = []
    for note in status.notes[-recent:]:
        text = line(note.task_id and dim(f"for {note.task_id}: "), one_line(note.text))
        rows += [[Span(note.id, "bold"), text], [None, words.receipts(note, 6)]]
    earlier = len(status.notes[:-recent])
    return [Table("ls", [[None, dim(count(earlier, "earlier note"))]] * bool(earlier) + rows)] if rows else []


def warnings(status: SessionStatusResponse) -> Document:
    return [Paragraph(prose(one_line(text, 400)), words.WARNING.mark) for text in status.warnings[-_RECENT:]]


def choose(all_tasks: list[Task], room: int) -> tuple[list[Task], list[Task]]:
    """The tasks that get a row, and the rest. Both stay in the plan's order, so that no two rows ever swap."""
    groups: dict[str, list[Task]] = defaultdict(list)
    for task in all_tasks:
        groups[words.standing(task)].append(task)
    groups["queued"].sort(key=lambda task: task.priority)
    groups["completed"].sort(key=lambda task: task.completed_at or task.created_at, reverse=True)
    ranked = [task for state in URGENT for task in groups[state][:1]]  # one of each comes first
    ranked += [task for state in URGENT for task in groups[state][1:]]
    ranked += [task for state in _OTHERS for task in groups[state][:_RECENT]]
    ranked += [task for state in _OTHERS for task in groups[state][_RECENT:]] + groups["skipped"]
    chosen = {task.id for task in ranked[:room]}
    return [task for task in all_tasks if task.id in chosen], [task for task in all_tasks if task.id not in chosen]


def more(hidden: list[Task]) -> Span:
    counts = Counter(map(words.standing, hidden))
    states = [f"{counts[each]} {each}" for each in (*URGENT, *_OTHERS, "skipped") if counts[each]]
    return dim(f"… {len(hidden)} more: {', '.join(states)}")
