"""A state as users and scripts see it: the types of the contract."""

from collections import Counter
from datetime import datetime

from loki.contract.session import (
    AgentSummary,
    Check,
    Note,
    Overview,
    Session,
    SessionStatusResponse,
    Task,
    TaskSummary,
)
from loki.contract.status import TaskStatus
from loki.core import approval, queries
from loki.core.life import RESUME, Active, Cause, Ended, Paused
from loki.core.state import CheckRecord, NoteRecord, State
from loki.core.task import Asking, Held, Landed, Mending, Running, TaskRecord

UNFENCED = "The fence is off in this run, so agents, setup and checks can write wherever you can."


def task(record: TaskRecord, session_id: str) -> Task:
    state = record.state
    return Task(
        id=record.id,
        session_id=session_id,
        title=record.title,
        description=record.description,
        status=record.status,
        priority=record.priority,
        created_at=record.created_at,
        started_at=record.started_at,
        completed_at=getattr(state, "at", None),
        agent=record.agent,
        node=record.progress.node,
        output=record.last_words,
        error=queries.why_not_landed(record),
        depends_on=list(record.depends_on),
        attempts=len(record.attempts),
        counted_attempts=record.counted_attempts,
        check=record.check,
        check_passed_before=bool(record.check_passed_before),
        estimate=record.estimate,
        provider=record.provider,
        model=record.model,
        files=list(record.files),
        activity=_activity(record),
        question=state.question if isinstance(state, Asking) else None,
        commit=state.commit if isinstance(state, Landed) else None,
        undone_by=record.undone_by,
        work_ref=record.progress.ref,
        flags=list(record.flags),
        usage=record.usage,
        history=list(record.attempts),
        spans=list(record.spans),
    )


def tasks(state: State) -> list[Task]:
    return [task(record, state.session.id) for record in state.tasks]


def note(record: NoteRecord) -> Note:
    return Note(
        id=record.id,
        text=record.text,
        task_id=record.task_id,
        created_at=record.created_at,
        receipts=dict(record.receipts),
    )


def session(state: State) -> Session:
    record = state.session
    ended = state.life if isinstance(state.life, Ended) else None
    return Session(
        id=record.id,
        prd_path=record.prd_path,
        provider=state.run.provider,
        status=state.status,
        started_at=record.started_at,
        updated_at=record.updated_at,
        pid=state.run.pid,
        first_task=next((each.title for each in state.tasks), None),
        current_phase=state.phase,
        task_count=len(state.tasks),
        completed_tasks=len(state.tasks.having(Landed)),
        branch=record.branch,
        reason=reason(state),
        next_step=_next_step(state),
        exit_code=ended.ending.exit_code if ended else None,
        awaits_approval=approval.is_awaited(state),
        ended_at=ended.at if ended else None,
        repository=record.repository,
        base_commit=state.base,
        spans=list(record.spans),
    )


def status(state: State, now: datetime) -> SessionStatusResponse:
    agents = state.agents
    active = [record for record in state.tasks if isinstance(record.state, Running | Asking)]
    warnings = [warning.text for warning in state.warnings]
    if not state.run.fenced:
        warnings.insert(0, UNFENCED)
    return SessionStatusResponse(
        session=session(state),
        tasks=_summary(state),
        agents=AgentSummary(active=agents.active, spawned=agents.spawned, completed=agents.completed),
        phases=list(state.phases),
        active_tasks=[task(record, state.session.id) for record in active],
        usage=agents.usage,
        notes=[note(record) for record in state.notes],
        checks=[_check(record) for record in state.checks.shared],
        cooldowns=[cooldown for cooldown in agents.cooldowns if cooldown.until > now],
        warnings=warnings,
        jobs=state.run.jobs,
        max_attempts=state.run.max_attempts,
        budget=state.run.budget,
        fenced=state.run.fenced,
    )


def overview(state: State, now: datetime) -> Overview:
    return Overview(status=status(state, now), tasks=tasks(state))


def reason(state: State) -> str | None:
    """Why the session has ended, or what it waits for."""
    match state.life:
        case Active(waits_for=waits_for):
            return waits_for
        case Paused(frozen=True):
            return "Paused: every process is frozen."
        case Paused():
            return "Paused: running tasks land, and no more start."
        case Ended(ending=ending):
            return ending.reason
    return None


def _next_step(state: State) -> str | None:
    if isinstance(state.life, Paused):
        return RESUME
    if isinstance(state.life, Ended) and state.life.ending.cause is not Cause.DONE:
        return queries.advice(state, state.life) or RESUME
    return None


def _activity(record: TaskRecord) -> str | None:
    if record.progress.visited:
        return "waits for you to leave its files"
    match record.state:
        case Running(activity=activity):
            return activity
        case Mending():
            return "waiting for the planner to mend the plan"
        case Held(carrier=carrier):
            return f"lands with {carrier or 'the next task'}"
        case _ if record.joined_to and record.is_open:
            return f"lands with {record.joined_to}"
    return None


def _summary(state: State) -> TaskSummary:
    counts = Counter(record.status for record in state.tasks)
    return TaskSummary(
        total=len(state.tasks),
        pending=counts[TaskStatus.PENDING] + counts[TaskStatus.QUEUED],
        running=counts[TaskStatus.RUNNING],
        completed=counts[TaskStatus.COMPLETED],
        failed=counts[TaskStatus.FAILED],
        skipped=counts[TaskStatus.SKIPPED],
    )


def _check(record: CheckRecord) -> Check:
    return Check(command=record.command, gate=record.gate, old_failures=list(record.old_failures), passed=record.passed)
