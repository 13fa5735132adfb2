"""The report's content, for the terminal and for Markdown alike: the outcome first, then the proof."""

from shlex import quote

from loki.contract.report import Report, RequirementResult
from loki.contract.session import Check, Task
from loki.contract.status import Phase, SessionStatus, TaskStatus
from loki.contract.text import count, one_line, some
from loki.views import tasks, words
from loki.views.document import (
    GAP,
    Document,
    Line,
    Paragraph,
    Part,
    Span,
    Table,
    code,
    dim,
    joined,
    line,
    paragraphs,
    prose,
    section,
    when,
)
from loki.views.timeline import timeline

_FEW = 5
_SHORT_TABLE = 12
_PURPOSES = {
    "diff": "see the change",
    "merge": "bring it into your branch",
    "report": "the proof and the timeline",
    "prompt": "ask for more",
    "resume": "go on from here",
    "status": "watch it",
}


def short(report: Report, width: int | None, named: str | None) -> Document:
    """How a run ends. A screen gets back what the live view took with it; a pipe has had that as events."""
    return [
        GAP,
        *when(width and 0 < len(report.tasks) <= _SHORT_TABLE, tasks.table(report.tasks[:_SHORT_TABLE], width), GAP),
        *_outcome(report),
        *section("Warnings", _doubts(report.status.warnings, _FEW) if width else []),
        *section("Not proved", _doubts(report.unproved, _FEW)),
        *_next(report, report.next_commands, named),
    ]


def full(report: Report, width: int | None, named: str | None) -> Document:
    commands = [command for command in report.next_commands if command != "loki report"]
    return [*account(report, width), *_next(report, commands, named)]


def account(report: Report, width: int | None) -> Document:
    """The report without the commands to type next, which mean nothing to the reader of a pull request."""
    status, by_id = report.status, {task.id: task for task in report.tasks}
    guidance = [
        block
        for note in status.notes
        for block in (
            Paragraph(line(note.text, note.task_id and dim(f" (for {note.task_id})")), Span(note.id, "bold"), 1),
            Paragraph(words.receipts(note, 20), depth=2),
        )
    ]
    return [
        *_outcome(report),
        *section("Requirements", [block for each in report.requirements for block in _requirement(each, by_id)]),
        *section("Tasks", when(report.tasks, tasks.table(report.tasks, None, 1))),
        *section("Checks", _checks(report)),
        *section("Not proved", _doubts(report.unproved)),
        *section("Warnings", _doubts(status.warnings)),
        *section("Guidance", guidance),
        *section("Spent", [_spent(report)]),
        *section("Timeline", timeline(report, width or 88)),
    ]


def _outcome(report: Report) -> Document:
    status, session, counts = report.status, report.status.session, report.status.tasks
    delivering = session.status is SessionStatus.RUNNING and session.current_phase in (
        Phase.DEPLOYMENT,
        Phase.MONITORING,
    )
    look, word = (words.GOOD, "Built") if delivering else (words.LOOKS[session.status], session.status.capitalize())
    others = [f", {number} {word}" for word in ("failed", "skipped") if (number := getattr(counts, word))]
    headline = line(
        Span(f"{look.sign} ", look.style),
        Span(word, f"bold {look.style}"),
        f": {counts.completed} of {count(counts.total, 'task')} landed on ",
        code(session.branch),
        *others,
    )
    verdicts = [each.met for each in report.requirements if each.met is not None]
    passed = [check for check in status.checks if check.passed]
    unchecked = not status.checks and not any(task.check for task in report.tasks)
    facts = [
        f"{sum(verdicts)} of {count(len(report.requirements), 'requirement')} met" if verdicts else None,
        f"{len(passed)} of {count(len(status.checks), 'check')} passed" if passed else None,
        Span("unchecked", "yellow") if unchecked and counts.completed else None,
        words.span_of(session.started_at, session.ended_at),
        *words.spending(status.usage, status.budget),
    ]
    stuck = [task for task in report.tasks if task.status is TaskStatus.FAILED or task.question]
    return [
        Paragraph(headline),
        Paragraph(joined(facts), depth=1),
        *(paragraphs(session.reason, depth=1) if session.reason else []),
        *(
            _stuck(task)
            for task in stuck[:_FEW]
            if one_line(task.question or task.error or "") not in (session.reason or "")
        ),
        *(Paragraph(prose(each), words.GOOD.mark, 1) for each in report.delivered),
    ]


def _stuck(task: Task) -> Paragraph:
    if task.question:
        return Paragraph(line(f"{task.id} asks: {task.question}"), words.QUESTION.mark, 1)
    return Paragraph(line(f"{task.id}: {one_line(task.error or 'failed')}"), words.BAD.mark, 1)


def _next(report: Report, commands: list[str], named: str | None) -> Document:
    step = report.status.session.next_step or ""
    failed = [task for task in report.tasks if task.status is TaskStatus.FAILED][:1]
    steps = [(f"loki tasks {quote(task.id)}", "why it failed") for task in failed]
    steps += [(command, _PURPOSES.get(command.split()[1], "")) for command in commands]
    steps = [(command, why) for command, why in steps if named or f"`{command}`" not in step]
    return section("Next", [*when(step, *paragraphs(step, depth=1)), *tasks.commands(steps, named)])


def _doubts(texts: list[str], limit: int | None = None) -> Document:
    found: Document = [Paragraph(prose(text), words.WARNING.mark, 1) for text in texts[:limit]]
    more = len(texts) - len(found)
    return found + [Paragraph(prose(f"and {more} more in `loki report`"), depth=1)] * bool(more)


def _requirement(requirement: RequirementResult, by_id: dict[str, Task]) -> Document:
    look, verdict = {
        True: (words.GOOD, "met"),
        False: (words.BAD, "not met"),
        None: (words.IDLE, "not reviewed"),
    }[requirement.met]
    built = [by_id[each] for each in requirement.tasks if each in by_id]
    return [
        Paragraph(line(Span(requirement.id, "bold"), " ", requirement.text), look.mark, 1),
        Paragraph(line(Span(verdict, look.style), requirement.evidence and f": {requirement.evidence}"), depth=2),
        *when(built, Paragraph(line(dim("built by "), joined([*map(_landing, built)], ", ")), depth=2)),
    ]


def _landing(task: Task) -> Line:
    return line(task.id, " ", code(task.commit[:7]) if task.commit else dim(f"({task.status})"))


def _checks(report: Report) -> Document:
    own: dict[str, list[str]] = {}
    for task in report.tasks:
        if task.check and task.status is TaskStatus.COMPLETED:
            own.setdefault(task.check, []).append(task.id)
    return [
        *map(_check, report.status.checks),
        *(
            Paragraph(line(code(command), f" passed as {some(names)} landed"), words.GOOD.mark, 1)
            for command, names in own.items()
        ),
    ]


def _check(check: Check) -> Paragraph:
    passed = "has no new failures" if check.old_failures else "passed"
    look, verdict = {
        True: (words.GOOD, f"{passed} on a fresh checkout of the result"),
        False: (words.BAD, "failed on a fresh checkout of the result"),
        None: (words.IDLE, "has not run on the final result"),
    }[check.passed]
    return Paragraph(line(code(check.command), " ", verdict), look.mark, 1)


def _spent(report: Report) -> Table:
    status, usage = report.status, report.status.usage
    tried = [task for task in report.tasks if task.attempts]
    again = [task.id for task in tried if task.attempts > 1]
    phases = [
        f"{each.phase} {words.span_of(each.started_at, each.ended_at)}"
        for each in status.phases
        if each.started_at and each.ended_at
    ]
    kinds = {"in": usage.input_tokens, "cached": usage.cached_tokens, "out": usage.output_tokens}
    split = ", ".join(f"{words.tokens(number)} {kind}" for kind, number in kinds.items())
    money = words.spending(usage, status.budget)[-1].removeprefix("cost ")
    rows: dict[str, list[Part]] = {
        "Attempts": [
            f"{sum(task.attempts for task in tried)} for {count(len(tried), 'task')}",
            dim(f"more than one: {some(again)}") if again else None,
        ],
        "Time": [
            words.span_of(status.session.started_at, status.session.ended_at),
            dim(", ".join(phases)) if phases else None,
        ],
        "Tokens": [words.tokens(usage.tokens), dim(split)] if usage.tokens else ["not reported"],
        "Cost": [
            money,
            dim(f"{words.tokens(usage.unpriced_tokens)} tokens have no price") if usage.unpriced_tokens else None,
        ],
    }
    return Table("lw", [(name, joined(parts)) for name, parts in rows.items()], depth=1)
