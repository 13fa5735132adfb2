"""A plan as it is put to the user for approval."""

from loki.contract.pending_plan import Estimate, PendingPlan
from loki.contract.session import Task
from loki.contract.status import Kind
from loki.contract.text import count, duration, one_line, some
from loki.views import words
from loki.views.document import (
    CUT,
    GAP,
    LEFT,
    RIGHT,
    WRAP,
    Document,
    Paragraph,
    Part,
    Span,
    Table,
    bold,
    code,
    dim,
    facts,
    joined,
    line,
    section,
)

_KINDS = {Kind.KEEPS: "must not change", Kind.READ: "judged by reading", Kind.MANUAL: "yours to check"}


def pending_plan(found: PendingPlan) -> Document:
    title = line(bold(f"The plan of session {found.session_id}"), f": {count(len(found.tasks), 'task')}")
    return [GAP, Paragraph(title), *details(found)]


def details(found: PendingPlan) -> Document:
    document = section("Requirements", _requirements(found))
    document += section("Assumed", [Paragraph(line(text), words.QUESTION.mark, 1) for text in found.assumptions])
    document += section("Your notes", [Paragraph(line(one_line(text, 300)), Span("-"), 1) for text in found.notes])
    document += section("Tasks", [_graph(found.tasks)] if found.tasks else [])
    return [*document, GAP, _facts(found)]


def _requirements(found: PendingPlan) -> Document:
    rows: list[list[Part]] = []
    for each in found.requirements:
        remarks = "; ".join(filter(None, [_KINDS.get(each.kind) if each.kind else None, some(each.tasks, 4)]))
        rows.append([bold(each.id), line(each.text, dim(f" ({remarks})") if remarks else None)])
    return [Table([LEFT, WRAP], rows, depth=1)] if rows else []


def _graph(tasks: list[Task]) -> Table:
    """Tasks of one step need nothing of each other. A task's own check stands under it."""
    steps: dict[str, int] = {}
    for task in tasks:
        steps[task.id] = 1 + max((steps.get(id, 0) for id in task.depends_on), default=0)
    rows: list[list[Part]] = []
    checks: list[Part] = []
    previous = 0
    for task in sorted(tasks, key=lambda task: steps[task.id]):
        step = bold(str(steps[task.id])) if steps[task.id] != previous else None
        previous = steps[task.id]
        rows.append([step, task.id, one_line(task.title), some(task.depends_on, 4)])
        checks.append(line(dim("check: "), code(one_line(task.check, len(task.check)))) if task.check else None)
    return Table(
        [RIGHT, LEFT, CUT, CUT], rows, ("STEP", "TASK", "TITLE", "AFTER"), depth=1, remarks=checks, whole_remarks=True
    )


def _facts(found: PendingPlan) -> Table:
    values: dict[str, Part] = {}
    if len(found.longest_chain) > 1:
        values["Longest chain"] = " → ".join(found.longest_chain)
    values["Setup"] = code(found.setup) if found.setup else None
    values["Checks"] = joined([code(check) for check in found.checks], ", ") or "None for the whole session."
    return facts(values | _estimate(found.estimate))


def figures(estimate: Estimate) -> tuple[str, str]:
    """Return the estimated time and cost, in words."""
    time = "unknown" if estimate.seconds is None else f"about {duration(max(estimate.seconds, 1))}, plus the review"
    cost = "unknown" if estimate.cost_usd is None else f"about {words.dollars(estimate.cost_usd)}, plus the review"
    return time, cost


def _estimate(estimate: Estimate) -> dict[str, Part]:
    time, cost = figures(estimate)
    return {
        "Time": line(time, dim(f" ({estimate.seconds_basis})")),
        "Cost": line(cost, dim(f" ({estimate.cost_basis})")),
    }
