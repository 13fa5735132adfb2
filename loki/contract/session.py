"""A session and its tasks, as they are reported."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from loki.contract.base import Model, absent
from loki.contract.status import Phase, PhaseStatus, Provider, SessionStatus, TaskStatus

Outcome = Literal[
    "landed",
    "check-failed",
    "conflict",
    "no-change",
    "not-needed",
    "sent-back",
    "held",
    "agent-failed",
    "not-done",
    "broke",
]


class Value(Model):
    """A type that a session's state holds as it is, and that therefore never changes."""

    model_config = ConfigDict(frozen=True)


class Usage(Value):
    """What agents have spent."""

    input_tokens: int = Field(default=0, description="Input that was not read from a cache.")
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = Field(default=None, description="Null while no provider has reported a cost.")
    unpriced_tokens: int = Field(default=0, description="Tokens that `costUsd` does not cover.")
    estimated_usd: float = Field(default=0, description="The part of `costUsd` that was worked out from list prices.")

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.cached_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return self._with(other, 1)

    def __sub__(self, other: Usage) -> Usage:
        return self._with(other, -1)

    def _with(self, other: Usage, sign: int) -> Usage:
        cost = self.cost_usd
        if other.cost_usd is not None:
            cost = round((cost or 0) + sign * other.cost_usd, 8)
        return self.model_copy(
            update={
                "input_tokens": self.input_tokens + sign * other.input_tokens,
                "cached_tokens": self.cached_tokens + sign * other.cached_tokens,
                "output_tokens": self.output_tokens + sign * other.output_tokens,
                "unpriced_tokens": self.unpriced_tokens + sign * other.unpriced_tokens,
                "cost_usd": cost,
                "estimated_usd": round(self.estimated_usd + sign * other.estimated_usd, 8),
            }
        )


class Span(Value):
    """A stretch of time at work. Time spent stopped, frozen or waiting for an answer lies between spans."""

    start: datetime
    end: datetime | None = None


class Attempt(Value):
    """One try at a task."""

    number: int
    provider: Provider
    started_at: datetime
    ended_at: datetime | None = None
    outcome: Outcome | None = None
    detail: str | None = Field(default=None, description="What went back to the agent, such as check output.")
    prompt_chars: int = 0


class Task(Model):
    """One unit of work, which lands as one commit."""

    id: str
    session_id: str
    title: str
    description: str
    status: TaskStatus
    priority: int = Field(description="Lower goes first.")
    created_at: datetime
    started_at: datetime | None = None
    completed_at: datetime | None = None
    agent: str | None = Field(default=None, description="The provider that last worked on it.")
    node: str | None = absent("The node of a cluster that last had it.")
    output: str | None = Field(default=None, description="The agent's last message.")
    error: str | None = Field(default=None, description="Why it failed or was skipped.")
    depends_on: list[str]
    attempts: int = 0
    counted_attempts: int = Field(
        default=0, description="The attempts that count toward the limit: not conflicts, nor those before a retry."
    )
    check: str | None = None
    check_passed_before: bool = Field(default=False, description="Its check passed before the work, so proves nothing.")
    estimate: float | None = Field(default=None, description="Minutes.")
    provider: Provider | None = Field(default=None, description="The provider it asks for.")
    model: str | None = Field(default=None, description="The model it asks for.")
    files: list[str] = Field(default_factory=list, description="The paths that it is expected to touch.")
    activity: str | None = Field(default=None, description="What it does or waits for right now.")
    question: str | None = Field(default=None, description="What its agent asks the user.")
    commit: str | None = None
    undone_by: str | None = absent("The task that has taken its commit out again.")
    work_ref: str | None = Field(default=None, description="The git ref that holds its unlanded work.")
    flags: list[str] = Field(default_factory=list, description="Tests or check commands that it weakened.")
    usage: Usage = Field(default_factory=Usage)
    history: list[Attempt] = Field(default_factory=list)
    spans: list[Span] = Field(default_factory=list)


class Session(Model):
    """One run of a spec, with its follow-ups."""

    id: str
    prd_path: str | None
    provider: Provider
    status: SessionStatus
    started_at: datetime
    updated_at: datetime
    pid: int | None = Field(default=None, description="The supervisor's, while it lives.")
    first_task: str | None = Field(default=None, description="Its title. It names a session that has no spec.")
    current_phase: Phase | None = None
    task_count: int = 0
    completed_tasks: int = 0
    branch: str
    reason: str | None = Field(default=None, description="Why it ended, or what it waits for.")
    next_step: str | None = None
    exit_code: int | None = Field(default=None, description="What `loki wait` exits with, once it has ended.")
    awaits_approval: bool = Field(default=False, description="It has a plan that waits for `approve`.")
    ended_at: datetime | None = None
    repository: str
    base_commit: str
    spans: list[Span] = Field(default_factory=list)


class TaskSummary(Model):
    """Task counts. `pending` includes `queued`, so that the five add up to `total`."""

    total: int
    pending: int
    running: int
    completed: int
    failed: int
    skipped: int


class ProcessUse(Model):
    """What one agent's process tree takes of the machine."""

    agent: str
    cpu_seconds: float
    memory_bytes: int


class AgentSummary(Model):
    active: int = 0
    spawned: int = 0
    completed: int = 0
    processes: list[ProcessUse] | None = absent("CPU and memory of each running agent.", experimental=True)


class PhaseInfo(Value):
    phase: Phase
    status: PhaseStatus = PhaseStatus.PENDING
    started_at: datetime | None = None
    ended_at: datetime | None = None
    detail: str | None = Field(default=None, description="What it is doing, or what came of it.")
    spans: list[Span] = Field(default_factory=list)


class Note(Model):
    """Guidance from the user, and who has had it."""

    id: str
    text: str
    task_id: str | None
    created_at: datetime
    receipts: dict[str, Literal["queued", "delivered"]] = Field(
        default_factory=dict, description="By task id, `(planner)` or `(reviewer)`."
    )


class Check(Model):
    """A command that every landing is held to."""

    command: str
    gate: Literal["untried", "gating", "no-regressions", "not-yet"] = Field(
        default="untried",
        description="`no-regressions`: red on the base, with per-test results. `not-yet`: never green.",
    )
    old_failures: list[str] = Field(default_factory=list, description="Tests that failed on the base.")
    passed: bool | None = Field(default=None, description="Its verdict on a fresh checkout of the result.")


class Cooldown(Value):
    """A provider that has hit a limit."""

    provider: Provider
    until: datetime
    reason: str


class SessionStatusResponse(Model):
    session: Session
    tasks: TaskSummary
    agents: AgentSummary
    phases: list[PhaseInfo]
    active_tasks: list[Task] = Field(description="The tasks that run or wait for an answer.")
    usage: Usage
    notes: list[Note]
    checks: list[Check] = Field(description="Empty when the session has none.")
    cooldowns: list[Cooldown]
    warnings: list[str]
    jobs: int
    max_attempts: int
    budget: float | None
    fenced: bool = Field(default=True, description="False if the latest run has had the fence switched off.")
    others: list[Session] | None = absent("Unmerged sessions that run or ran beside it. Only if no id was given.")


class Overview(Model):
    """A session's status with all of its tasks, from one moment."""

    status: SessionStatusResponse
    tasks: list[Task]
