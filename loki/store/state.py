"""`state.json`: one session, whole. A change to these types needs a new version and a migration."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from loki.contract.base import Model
from loki.contract.errors import ErrorCode, LokiError
from loki.contract.report import RequirementResult
from loki.contract.session import AgentSummary, Check, Cooldown, Note, PhaseInfo, Session, Task, Usage
from loki.contract.status import Phase, Provider
from loki.files import write_atomically

VERSION = 1
Origin = Literal["spec", "request", "repair", "review"]


class Seat(Model):
    """An agent's conversation with its provider."""

    provider: Provider | None = None
    conversation: str | None = None
    briefed: bool = False
    """A whole turn has ended in it, so it knows its job."""


class Progress(Seat):
    """What the engine must know to go on with a task."""

    attempt_open: bool = False
    finished_tree: str | None = None
    """What its agent finished with. While that is still its work, it needs no further turn to land."""
    worktree: str | None = None
    free_attempts: int = 0
    """Attempts that do not count toward the limit: conflicts, and those before a retry."""
    feedback: str | None = None
    failure_digest: str | None = None
    conflicted: list[str] = Field(default_factory=list)
    challenged: bool = False
    """It has gone back once over weakened tests."""
    lands_with_next: bool = False
    held: bool = False
    """Its work is done and waits for a later task to land it."""
    carrier: str | None = None
    inherited: list[str] = Field(default_factory=list)
    """The held tasks whose work is part of its own."""
    inherited_tree: str | None = None
    blocked_by: str | None = None
    """The failed task that it was skipped for."""
    origin: Origin = "spec"
    proved: bool = False
    """Its own check has passed on a result, which a follow-up may then change at will."""
    archived: bool = False
    """It belongs to a result that was merged."""


class TaskRecord(Task):
    progress: Progress = Field(default_factory=Progress)

    def public(self) -> Task:
        return Task.model_validate(vars(self))  # several times as fast as `model_construct`


class Source(Model):
    """How the spec was read, to tell whether it has been edited."""

    digest: str
    mode: Literal["import", "plan"] | None = None
    tag: str | None = None


class Delivery(Model):
    merge_into: str | None = None
    pr: bool = False
    deploy: bool = False
    deployment: Literal["none", "begun", "live", "probed"] = "none"
    """`begun` is saved before the command runs, so that a kill never leads to a second deployment."""
    commit: str | None = None
    """What `deployment` and `done` are about."""
    done: list[str] = Field(default_factory=list)


class State(Model):
    version: Literal[1] = 1
    session: Session
    git_dir: str
    tip: str
    run: str
    """The marker of the last run's processes."""
    died: bool = False
    source: Source | None = None
    given: dict[str, Any] = Field(default_factory=dict)
    """Settings from flags and the environment, which a resume keeps."""
    jobs: int = 1
    max_attempts: int = 1
    budget: float | None = None
    to_plan: Literal["spec", "request", "replan"] | None = None
    plan_only: bool = False
    setup: Check | None = None
    checks: list[Check] | None = None
    """None until something names them."""
    detected: bool = False
    """Whether the base has been searched for its own setup and checks."""
    serial_checks: bool = False
    repair_rounds: int = 0
    review_rounds: int = 0
    tested: str | None = None
    """The commit that has passed the testing phase."""
    reviewed: bool = False
    entries_seen: int = 0
    """The last conversation entry that this state takes account of."""
    delivery: Delivery = Field(default_factory=Delivery)
    phases: list[PhaseInfo] = Field(default_factory=lambda: [PhaseInfo(phase=phase) for phase in Phase])
    agents: AgentSummary = Field(default_factory=AgentSummary)
    usage: Usage = Field(default_factory=Usage)
    cooldowns: list[Cooldown] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    tools: list[str] = Field(default_factory=list)
    notes: list[Note] = Field(default_factory=list)
    requirements: list[RequirementResult] = Field(default_factory=list)
    tasks: list[TaskRecord] = Field(default_factory=list)

    def checks_and_setup(self) -> list[Check]:
        return [check for check in (*(self.checks or []), self.setup) if check]


def load(path: Path) -> State:
    data = path.read_bytes()
    if (written := re.match(rb'\{\s*"version": ?(\d+)', data)) and int(written[1]) > VERSION:
        raise newer(path, int(written[1]))
    try:
        return State.model_validate_json(data)
    except ValidationError as error:
        raise unreadable(path, error.errors()[0]["msg"]) from None


def save(path: Path, state: State) -> None:
    write_atomically(path, State.__pydantic_serializer__.to_json(state))


def unreadable(path: Path, why: str) -> LokiError:
    return LokiError(
        ErrorCode.STATE_UNREADABLE,
        f"{path} cannot be read ({why}) and was left as it is.",
        f"Landed work is on the branch loki/{path.parent.name}; repair the file or run `loki start --new`.",
    )


def newer(path: Path, version: object) -> LokiError:
    return LokiError(ErrorCode.STATE_UNREADABLE, f"{path} has format version {version}.", "Upgrade Loki.")
