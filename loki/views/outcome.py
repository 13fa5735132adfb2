"""The opening of a report: how the session ended, what is proved, and which tasks are stuck."""

import re

from loki.contract.report import Report
from loki.contract.session import Session, SessionStatusResponse, Task
from loki.contract.status import Phase, SessionStatus, TaskStatus
from loki.contract.text import TELLING, count, one_line
from loki.views import words
from loki.views.document import Document, Line, Paragraph, Part, Span, Verbatim, code, joined, line, paragraphs, prose
from loki.views.requirements import tally

_MOST_STUCK_TASKS = 5
_RAISED = re.compile(r"(?:Error|Exception)(?: \[\w+\])?: ")


def outcome(report: Report) -> Document:
    status = report.status
    session = status.session
    reason = session.reason or ""
    is_built = _is_delivering(session) or session.status is SessionStatus.COMPLETED

    document = _headline(status, is_built)
    stuck = [task for task in report.tasks if task.status is TaskStatus.FAILED or task.question]
    for number, task in enumerate(stuck[:_MOST_STUCK_TASKS]):
        document += _stuck(task, told=reason if number == 0 else "")  # the reason speaks of the first
    if reason and not is_built and status.tasks.total:
        document.append(Paragraph(_landed(status, is_built), depth=1))

    figures = _proof(report) if is_built else []  # until then, the verdicts may be of an earlier result
    figures.append(words.worked(session.spans))
    figures += words.spending(status.usage, status.budget)
    document.append(Paragraph(joined(figures), depth=1))
    document += [Paragraph(prose(text), words.GOOD.mark, 1) for text in report.delivered]
    return document


def _is_delivering(session: Session) -> bool:
    return session.status is SessionStatus.RUNNING and session.current_phase in (Phase.DEPLOYMENT, Phase.MONITORING)


def _headline(status: SessionStatusResponse, is_built: bool) -> Document:
    """Lead with what has landed or, if the session stopped short for a reason, with that reason."""
    session = status.session
    look = words.LOOKS[session.status]
    word = session.status.capitalize()
    if _is_delivering(session):
        look = words.GOOD
        word = "Built"
    lead = line(Span(f"{look.sign} ", look.style), Span(word, f"bold {look.style}"))

    if is_built or not session.reason:
        landed = _landed(status, is_built) if status.tasks.total else line("no tasks")
        document: Document = [Paragraph(line(lead, ": ", landed))]
        if session.reason:
            document += paragraphs(session.reason, depth=1)
        return document

    first, _, rest = session.reason.strip().partition("\n")
    sequel = first.removeprefix(word) if first.startswith(word) else f": {first}"
    document = [Paragraph(line(lead, prose(sequel)))]
    if rest:
        document.append(Verbatim(rest))
    return document


def _landed(status: SessionStatusResponse, is_built: bool) -> Line:
    counts = status.tasks
    total = count(counts.total, "task")
    if is_built or counts.completed < counts.total:
        text = line(f"{counts.completed} of {total} landed on ")
    else:
        text = line(f"{total} landed so far on ")
    text += line(code(status.session.branch))
    if counts.failed:
        text += line(f", {counts.failed} failed")
    if counts.skipped:
        text += line(f", {counts.skipped} skipped")
    return text


def _proof(report: Report) -> list[Part]:
    parts: list[Part] = []
    if not report.reviewed:
        parts.append(Span("not reviewed: only the checks vouch for it", "yellow"))
    elif counted := tally(report):
        parts.append(counted)
    checks = report.status.checks
    passed = [check for check in checks if check.passed]
    if passed:
        parts.append(f"{len(passed)} of {count(len(checks), 'check')} passed")
    has_checks = checks or any(task.check for task in report.tasks)
    if report.status.tasks.completed and not has_checks:
        parts.append(Span("unchecked", "yellow"))
    return parts


def _stuck(task: Task, told: str) -> Document:
    """Say what a task asks or why it failed, apart from what the text `told` has said already."""
    if task.question:
        if task.question in told:
            return []
        return [Paragraph(line(f"{task.id} asks: {task.question}"), words.QUESTION.mark, 1)]
    lines = [one_line(text, 1000) for text in (task.error or "").splitlines() if text.strip()]
    cause, *output = lines or ["failed"]
    document: Document = []
    if cause[:200] not in told:
        document.append(Paragraph(line(f"{task.id}: {cause}"), words.BAD.mark, 1))
    document += [Paragraph(line(text), depth=2) for text in _verdict(output) if text not in told]
    return document


def _verdict(output: list[str]) -> list[str]:
    """Pick the lines of a tool's output that say what failed. They are the last ones, unless a stack trace follows."""
    last = output[-3:]
    if any(TELLING.search(text) for text in last):
        return last
    for pattern in (_RAISED, TELLING):
        found = [text for text in output if pattern.search(text)]
        if found:
            return found[-2:]
    return last
