"""What the report says of each requirement: proved, read, accepted by you, yours to check, or not met."""

from collections import Counter

from loki.contract.report import Report, RequirementResult
from loki.contract.session import Task
from loki.contract.status import Kind, Standing
from loki.contract.text import count, one_line
from loki.views import words
from loki.views.document import Document, Line, Paragraph, Span, bold, code, dim, joined, line

_STANDINGS = {
    Standing.PROVED: (words.GOOD, "proved"),
    Standing.READ: (words.GOOD, "read"),
    Standing.ACCEPTED: (words.GOOD, "accepted by you"),
    Standing.OVERRULED: (words.IDLE, "overruled"),
    Standing.MANUAL: (words.QUESTION, "yours to check"),
    Standing.UNVERIFIED: (words.QUESTION, "not verified"),
    Standing.NOT_MET: (words.BAD, "not met"),
    None: (words.IDLE, "not reviewed"),
}


def tally(report: Report) -> str:
    """Count the requirements by what is known of them, as in `4 requirements: 3 proved, 1 read`."""
    items = [each for each in report.requirements if not each.is_ruling]
    counts = Counter(each.standing for each in items)
    parts = [f"{counts[standing]} {word}" for standing, (_, word) in _STANDINGS.items() if counts[standing]]
    return f"{count(len(items), 'requirement')}: {', '.join(parts)}" if items else ""


def standings(report: Report, limit: int) -> Document:
    """Give each requirement one line. If not all fit, those that are not proved come first."""
    items = report.requirements if report.reviewed else []
    if len(items) > limit:
        items = sorted(items, key=lambda each: each.standing is Standing.PROVED)
    document: Document = []
    for item in items[:limit]:
        look, _ = _STANDINGS[item.standing]
        text = line(bold(item.id), " ", Span(_word(item), look.style), f": {one_line(item.text, 100)}")
        document.append(Paragraph(text, look.mark, 1))
    if len(items) > limit:
        document.append(Paragraph(line(f"and {len(items) - limit} more in ", code("loki report")), depth=1))
    return document


def requirements(report: Report) -> Document:
    """Show each requirement with its standing, its evidence, its proof and the tasks that built it."""
    by_id = {task.id: task for task in report.tasks}
    document: Document = []
    for requirement in report.requirements:
        builders = [by_id[id] for id in requirement.tasks if id in by_id]
        document += _requirement(requirement, builders)
    return document


def _word(item: RequirementResult) -> str:
    if item.is_ruling and item.standing is Standing.READ:
        return "allowed by the reviewer"
    if item.standing is Standing.PROVED and item.kind is Kind.KEEPS:
        return "proved unchanged"
    return _STANDINGS[item.standing][1]


def _requirement(requirement: RequirementResult, builders: list[Task]) -> Document:
    look, _ = _STANDINGS[requirement.standing]
    verdict = line(Span(_word(requirement), look.style))
    if requirement.evidence:
        verdict += line(f": {requirement.evidence}")
    document: Document = [
        Paragraph(line(bold(requirement.id), " ", requirement.text), look.mark, 1),
        Paragraph(verdict, depth=2),
    ]
    if requirement.proof:
        document.append(Paragraph(line(dim("proof: "), code(one_line(requirement.proof, 300))), depth=2))
    if builders:
        landings = joined([_landing(task) for task in builders], ", ")
        document.append(Paragraph(line(dim("built by "), landings), depth=2))
    return document


def _landing(task: Task) -> Line:
    if task.commit:
        return line(task.id, " ", code(task.commit[:7]))
    return line(task.id, " ", dim(f"({task.status})"))
