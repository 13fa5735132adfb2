"""The report's content, for the terminal and for Markdown alike: the outcome first, then the proof."""

import re
from shlex import quote

from loki.contract.report import Report, RequirementResult
from loki.contract.session import Check, Task
from loki.contract.status import Phase, SessionStatus, TaskStatus
from loki.contract.text import TELLING, count, one_line, some
from loki.views import tasks, words
from loki.views.document import (
    GAP,
    Document,
    Line,
    Paragraph,
    Part,
    Span,
    Table,
    Verbatim,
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
_RAISED = re.compile(r"(?:Error|Exception)(?: \[\w+\])?: ")
_SHORT_TABLE = 12
_PURPOSES = {
    "diff": "see the change",
    "merge": "bring it into your branch",
    "report": "the proof and the timeline",
    "prompt": "ask for more",
    "resume": "go on from here",
    "status": "watch it",
    "tasks": "why it failed",
}


def short(report: Report, width: int | None, named: str | None) -> Document:
    """How a run ends. A screen gets back what the live view took with it; a pipe has had that as events."""
    return [
        GAP,
        *when(
            width and 0 < len(report.tasks) <= _SHORT_TABLE,
            tasks.table(report.tasks[:_SHORT_TABLE], width)._replace(remarks=()),
            GAP,
        ),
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
        *section("Tasks", when(report.tasks, tasks.table(report.tasks, width, 1))),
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
    lead, reason = line(Span(f"{look.sign} ", look.style), Span(word, f"bold {look.style}")), session.reason or ""
    is_built = delivering or session.status is SessionStatus.COMPLETED
    others = [f", {number} {word}" for word in ("failed", "skipped") if (number := getattr(counts, word))]
    share = f"{counts.completed} of " * (is_built or counts.completed < counts.total)
    so_far = " so far" * (not share)
    landed = line(f"{share}{count(counts.total, 'task')} landed{so_far} on ", code(session.branch), *others)
    facts = [
        *(_proof(report) if is_built else []),
        words.worked(session.spans),
        *words.spending(status.usage, status.budget),
    ]
    if is_built or not reason:
        opening: Document = [Paragraph(line(lead, ": ", landed if counts.total else "no tasks"))]
        opening += when(reason, *paragraphs(reason, depth=1))
    else:
        first, _, rest = reason.strip().partition("\n")
        opening = [Paragraph(line(lead, prose(first.removeprefix(word) if first.startswith(word) else f": {first}")))]
        opening += when(rest, Verbatim(rest))
    stuck = [task for task in report.tasks if task.status is TaskStatus.FAILED or task.question][:_FEW]
    return [
        *opening,
        *(block for task in stuck for block in _stuck(task, reason if task is stuck[0] else "")),
        *when(reason and not is_built and counts.total, Paragraph(landed, depth=1)),
        Paragraph(joined(facts), depth=1),
        *(Paragraph(prose(each), words.GOOD.mark, 1) for each in report.delivered),
    ]


def _proof(report: Report) -> list[Part]:
    """Only for a result that is built: before that, the verdicts may be of an earlier one."""
    checks = report.status.checks
    verdicts = [each.met for each in report.requirements if each.met is not None]
    passed = [check for check in checks if check.passed]
    unchecked = not checks and not any(task.check for task in report.tasks)
    return [
        f"{sum(verdicts)} of {count(len(report.requirements), 'requirement')} met" if verdicts else None,
        f"{len(passed)} of {count(len(checks), 'check')} passed" if passed else None,
        Span("unchecked", "yellow") if unchecked and report.status.tasks.completed else None,
    ]


def _stuck(task: Task, told: str) -> Document:
    """What has not been `told` yet: the cause, and the last lines of the error, which hold the verdict and any hint."""
    if task.question:
        return when(
            task.question not in told, Paragraph(line(f"{task.id} asks: {task.question}"), words.QUESTION.mark, 1)
        )
    first, *rest = [one_line(each, 1000) for each in (task.error or "").splitlines() if each.strip()] or ["failed"]
    last = rest[-3:]
    if not any(map(TELLING.search, last)):  # such as the end of a stack trace
        last = ([*filter(_RAISED.search, rest)] or [*filter(TELLING.search, rest)])[-2:] or last
    return [
        *when(first[:200] not in told, Paragraph(line(f"{task.id}: {first}"), words.BAD.mark, 1)),
        *(Paragraph(line(each), depth=2) for each in last if each not in told),
    ]


def _next(report: Report, commands: list[str], named: str | None) -> Document:
    step = report.status.session.next_step or ""
    failed = [task for task in report.tasks if task.status is TaskStatus.FAILED][:1]
    steps = [
        (command, _PURPOSES.get(command.removeprefix("loki ").partition(" ")[0], ""))
        for command in dict.fromkeys([*(f"loki tasks {quote(task.id)}" for task in failed), *commands])
        if named or f"`{command}`" not in step
    ]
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
    phases = [f"{each.phase} {words.worked(each.spans)}" for each in status.phases if each.spans]
    kinds = {"in": usage.input_tokens, "cached": usage.cached_tokens, "out": usage.output_tokens}
    split = ", ".join(f"{words.tokens(number)} {kind}" for kind, number in kinds.items())
    money = words.spending(usage, status.budget)[-1].removeprefix("cost ")
    rows: dict[str, list[Part]] = {
        "Attempts": [
            f"{sum(task.attempts for task in tried)} for {count(len(tried), 'task')}",
            dim(f"more than one: {some(again)}") if again else None,
        ],
        "Time": [
            words.worked(status.session.spans),
            dim(", ".join(phases)) if phases else None,
        ],
        "Tokens": [words.tokens(usage.tokens), dim(split)] if usage.tokens else ["not reported"],
        "Cost": [
            money,
            dim(f"{words.tokens(usage.unpriced_tokens)} tokens have no price") if usage.unpriced_tokens else None,
        ],
    }
    return Table("lw", [(name, joined(parts)) for name, parts in rows.items()], depth=1)
