"""The report's content, for the terminal and for Markdown alike: the outcome first, then the proof."""

from loki.contract.report import Report
from loki.contract.session import Check
from loki.contract.status import SessionStatus, TaskStatus
from loki.contract.text import command_line, count, one_line, some
from loki.views import tasks, words
from loki.views.commands import Suggestion, suggestions
from loki.views.document import (
    GAP,
    LEFT,
    WRAP,
    Document,
    Paragraph,
    Part,
    Table,
    bold,
    code,
    dim,
    joined,
    line,
    paragraphs,
    prose,
    section,
)
from loki.views.outcome import outcome
from loki.views.requirements import requirements, standings
from loki.views.timeline import timeline

_MOST_DOUBTS_IN_SHORT = 5
_MOST_TASKS_IN_SHORT = 12
_MOST_REQUIREMENTS_IN_SHORT = 12
_PIPED_TIMELINE_WIDTH = 88
_PURPOSES = {
    "diff": "see the change",
    "merge": "bring it into your branch",
    "report": "the proof and the timeline",
    "prompt": "ask for more",
    "resume": "go on from here",
    "status": "watch it",
    "tasks": "why it failed",
}


def short(report: Report, width: int | None, named_session: str | None) -> Document:
    """Show how a run has ended.

    A screen gets back the tasks and the warnings, which went with the live view. A pipe has had them as events.
    """
    document: Document = [GAP]
    if width and 0 < len(report.tasks) <= _MOST_TASKS_IN_SHORT:
        document += [tasks.table(report.tasks, width)._replace(remarks=()), GAP]
    document += outcome(report)
    if width:
        document += section("Warnings", _doubts(report.status.warnings, _MOST_DOUBTS_IN_SHORT))
    if report.status.session.status is SessionStatus.COMPLETED:
        document += section("Requirements", standings(report, _MOST_REQUIREMENTS_IN_SHORT))
    document += section("Assumed", _doubts(report.assumptions, _MOST_DOUBTS_IN_SHORT))
    document += section("Not proved", _doubts(report.unproved, _MOST_DOUBTS_IN_SHORT))
    return document + _next(report, report.next_commands, named_session)


def full(report: Report, width: int | None, named_session: str | None) -> Document:
    """Show the report as `loki report` prints it."""
    commands = [command for command in report.next_commands if command != "loki report"]
    return account(report, width) + _next(report, commands, named_session)


def account(report: Report, width: int | None) -> Document:
    """Show the report without the commands to type next, which mean nothing to the reader of a pull request."""
    document = outcome(report)
    document += section("Requirements", requirements(report))
    if report.tasks:
        document += section("Tasks", [tasks.table(report.tasks, width, depth=1)])
    document += section("Checks", _checks(report))
    document += section("Not proved", _doubts(report.unproved))
    document += section("Assumed", _doubts(report.assumptions))
    document += section("Changes to the plan", [Paragraph(prose(text), depth=1) for text in report.plan_changes])
    document += section("Warnings", _doubts(report.status.warnings))
    document += section("Guidance", _guidance(report))
    document += section("Spent", [_spent(report)])
    document += section("Timeline", timeline(report, width or _PIPED_TIMELINE_WIDTH))
    return document


def _next(report: Report, commands: list[str], named_session: str | None) -> Document:
    failed = [task.id for task in report.tasks if task.status is TaskStatus.FAILED]
    if failed:
        commands = [command_line("loki", "tasks", failed[0]), *commands]
    advice = report.status.session.next_step or ""
    steps = []
    for command in dict.fromkeys(commands):
        if named_session or f"`{command}`" not in advice:
            verb = command.removeprefix("loki ").partition(" ")[0]
            steps.append(Suggestion(command, _PURPOSES.get(verb, "")))
    document = paragraphs(advice, depth=1) if advice else []
    return section("Next", document + suggestions(steps, named_session))


def _doubts(texts: list[str], limit: int | None = None) -> Document:
    document: Document = [Paragraph(prose(text), words.WARNING.mark, 1) for text in texts[:limit]]
    left_out = len(texts) - len(document)
    if left_out:
        document.append(Paragraph(prose(f"and {left_out} more in `loki report`"), depth=1))
    return document


def _checks(report: Report) -> Document:
    document: Document = [_session_check(check) for check in report.status.checks]
    landed_by_check: dict[str, list[str]] = {}
    for task in report.tasks:
        if task.check and task.status is TaskStatus.COMPLETED and not task.check_passed_before:
            landed_by_check.setdefault(task.check, []).append(task.id)
    for command, ids in landed_by_check.items():
        document.append(
            Paragraph(line(code(one_line(command, 200)), f" passed as {some(ids)} landed"), words.GOOD.mark, 1)
        )
    return document


def _session_check(check: Check) -> Paragraph:
    if check.passed is None:
        return Paragraph(line(code(check.command), " has not run on the final result"), words.IDLE.mark, 1)
    if not check.passed:
        verdict = "failed"
    elif check.old_failures:
        verdict = "has no new failures"
    else:
        verdict = "passed"
    look = words.GOOD if check.passed else words.BAD
    return Paragraph(line(code(check.command), f" {verdict} on a fresh checkout of the result"), look.mark, 1)


def _guidance(report: Report) -> Document:
    document: Document = []
    for note in report.status.notes:
        addressee = dim(f" (for {note.task_id})") if note.task_id else None
        document.append(Paragraph(line(note.text, addressee), bold(note.id), 1))
        document.append(Paragraph(words.receipts(note, 20), depth=2))
    return document


def _spent(report: Report) -> Table:
    rows = {
        "Attempts": _attempts_spent(report),
        "Time": _time_spent(report),
        "Tokens": _tokens_spent(report),
        "Cost": _money_spent(report),
    }
    return Table([LEFT, WRAP], [(name, joined(parts)) for name, parts in rows.items()], depth=1)


def _attempts_spent(report: Report) -> list[Part]:
    tried = [task for task in report.tasks if task.attempts]
    total = sum(task.attempts for task in tried)
    parts: list[Part] = [f"{total} for {count(len(tried), 'task')}"]
    repeated = [task.id for task in tried if task.attempts > 1]
    if repeated:
        parts.append(dim(f"more than one: {some(repeated)}"))
    return parts


def _time_spent(report: Report) -> list[Part]:
    parts: list[Part] = [words.worked(report.status.session.spans)]
    phases = [f"{phase.phase} {words.worked(phase.spans)}" for phase in report.status.phases if phase.spans]
    if phases:
        parts.append(dim(", ".join(phases)))
    return parts


def _tokens_spent(report: Report) -> list[Part]:
    usage = report.status.usage
    if not usage.tokens:
        return ["not reported"]
    kinds = {"in": usage.input_tokens, "cached": usage.cached_tokens, "out": usage.output_tokens}
    split = ", ".join(f"{words.tokens(number)} {kind}" for kind, number in kinds.items())
    return [words.tokens(usage.tokens), dim(split)]


def _money_spent(report: Report) -> list[Part]:
    usage = report.status.usage
    parts: list[Part] = [words.money(usage, report.status.budget, unknown="unknown")]
    if usage.unpriced_tokens:
        parts.append(dim(f"{words.tokens(usage.unpriced_tokens)} tokens have no price"))
    return parts
