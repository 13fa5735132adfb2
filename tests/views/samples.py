"""Contract values for the views, made without a session."""

from collections import Counter
from datetime import timedelta

from loki.contract.base import now
from loki.contract.report import Report
from loki.contract.session import (
    AgentSummary,
    Attempt,
    PhaseInfo,
    Session,
    SessionStatusResponse,
    Span,
    Task,
    TaskSummary,
    Usage,
)
from loki.contract.status import Phase
from loki.views import piped
from loki.views.layout import lay_out, paint

START = now() - timedelta(days=2)


def at(seconds):
    return START + timedelta(seconds=seconds)


def spans(*stretches):
    return [Span(start=at(start), end=at(end)) for start, end in stretches]


def task(id, status="pending", ran=None, **fields):
    """`ran` is when its one attempt began and ended."""
    if ran:
        start, end = map(at, ran)
        attempt = Attempt(number=1, provider="claude", started_at=start, ended_at=end, outcome="landed")
        fields = {
            "started_at": start,
            "completed_at": end,
            "attempts": 1,
            "counted_attempts": 1,
            "history": [attempt],
            "spans": spans(ran),
            **fields,
        }
    given = {"title": f"Do {id}", "description": "", "priority": 0, "depends_on": [], **fields}
    return Task(id=id, session_id="abcd1234", status=status, created_at=START, **given)


def report(tasks, requirements=(), state="running", **status):
    counts = Counter(str(each.status) for each in tasks)
    counts["pending"] += counts.pop("queued", 0)
    session = Session(
        id="abcd1234",
        prd_path="/app/prd.md",
        provider="claude",
        status=state,
        started_at=START,
        updated_at=START,
        branch="loki/abcd1234",
        repository="/app",
        base_commit="0" * 40,
    )
    usual = {"usage": Usage(), "notes": [], "checks": [], "cooldowns": [], "warnings": [], "jobs": 4, "budget": None}
    response = SessionStatusResponse(
        session=session,
        tasks=TaskSummary(**{name: counts[name] for name in TaskSummary.model_fields} | {"total": len(tasks)}),
        agents=AgentSummary(),
        phases=[PhaseInfo(phase=each) for each in Phase],
        active_tasks=[each for each in tasks if each.status == "running" or each.question],
        max_attempts=3,
        **usual | status,
    )
    return Report(status=response, tasks=tasks, requirements=requirements, unproved=[], delivered=[], next_commands=[])


def text(document, width=None):
    if not width:
        return piped.text(document).removesuffix("\n")
    return "\n".join(paint(row, False) for row in lay_out(document, width))
