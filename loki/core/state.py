"""One session, whole. It is stored as `state.json`, so a change here needs a new version and a migration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from posixpath import dirname, join, normpath
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, with_config
from pydantic.alias_generators import to_camel

from loki.contract.session import Cooldown, PhaseInfo, Span, Usage
from loki.contract.status import Phase, Provider, SessionStatus
from loki.contract.text import clip
from loki.core.life import Life, Starting, status_of
from loki.core.requirement import RequirementRecord
from loki.core.task import TaskRecord
from loki.core.task_table import TaskTable

_MAP_CHARS = 6000
_MOST_COMMON_FILES = 40


@dataclass(frozen=True)
class SessionRecord:
    """What a session is of, and where."""

    id: str
    prd_path: str | None
    repository: str
    git_dir: str
    branch: str
    started_at: datetime
    updated_at: datetime
    spans: tuple[Span, ...] = ()
    started_in: str = ""
    """The folder in which the user started it, relative to the repository. Empty at the top."""


@dataclass(frozen=True)
class RunRecord:
    """What the latest `start`, `resume` or `prompt` ran with."""

    provider: Provider
    marker: str = ""
    """The mark on each of its processes."""
    pid: int | None = None
    fenced: bool = True
    jobs: int = 1
    max_attempts: int = 1
    budget: float | None = None
    given: Mapping[str, Any] = field(default_factory=dict)
    """The settings from flags and variables that a later run keeps."""


@dataclass(frozen=True)
class Source:
    """Where the spec came from and how it was read, to read it again and tell whether it has been edited."""

    digest: str
    mode: Literal["import", "plan"] | None = None
    tag: str | None = None
    more_paths: tuple[str, ...] = ()
    """What was named after the session's `prd_path`, relative to the folder that holds that."""
    issues: tuple[int, ...] = ()
    labels: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """Every file that was found to be part of it, relative to the repository."""
    attachments: tuple[str, ...] = ()
    """The names of the files that agents get beside its text."""
    open_issues: tuple[int, ...] = ()
    is_imported: bool = False

    @property
    def has_issues(self) -> bool:
        return bool(self.issues or self.labels)

    def paths(self, prd_path: str | None) -> list[str]:
        """The files and folders that were named."""
        if prd_path is None:
            return []
        return [prd_path, *(normpath(join(dirname(prd_path), path)) for path in self.more_paths)]


class PlanWanted(StrEnum):
    SPEC = "spec"
    REQUEST = "request"
    REPLAN = "replan"


@dataclass(frozen=True)
class Need:
    """Work that a task's agent has found, and that no task covers."""

    task_id: str
    words: str


@dataclass(frozen=True)
class OpenOrder:
    """What the planner has yet to order, of a list that only implies its order."""

    implied: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The tasks that wait for it, each with those of its dependencies that the planner may take away."""
    closers: Mapping[str, str] = field(default_factory=dict)
    """For each test-first task, the one by whose end its tests must pass."""


@dataclass(frozen=True)
class CommonFiles:
    """The files that the planner expects nearly every worker to read, and the tip when it said so."""

    commit: str = ""
    paths: tuple[str, ...] = ()


@dataclass(frozen=True)
class Planning:
    source: Source | None = None
    wanted: PlanWanted | None = None
    """What the planner has yet to plan."""
    only: bool = False
    """The session ends once it has a plan."""
    needs_approval: bool = False
    """No work begins until the user has approved the plan."""
    assumptions: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()
    """What the planner must know before it can plan."""
    needs: tuple[Need, ...] = ()
    """What the planner has yet to add tasks for."""
    unmet_needs: tuple[Need, ...] = ()
    mends: int = 0
    """How often the planner has been asked to mend the plan since the user last asked for work."""
    changes: tuple[str, ...] = ()
    """What came of each such request, for the report."""
    commands: tuple[str, ...] = ()
    """The session's checks that the planner has named, and may therefore replace."""
    order: OpenOrder = OpenOrder()
    map: str = ""
    """What the planner has learned of the repository, for every agent."""
    common: CommonFiles = CommonFiles()

    def with_findings(self, map: str | None, common_files: Sequence[str], tip: str) -> Planning:
        """An answer with no map keeps the last one. The common files are those of the tasks at hand."""
        paths = tuple(dict.fromkeys(path.removeprefix("./") for path in common_files))[:_MOST_COMMON_FILES]
        return replace(self, map=clip((map or "").strip(), _MAP_CHARS) or self.map, common=CommonFiles(tip, paths))


CheckOrigin = Literal["named", "planned", "found", "lint"]
"""The user has named the command, the plan has, or it was found in the project: as a test or setup, or as a linter."""


@dataclass(frozen=True)
class CheckRecord:
    """A command that every landing is held to. `contract.session.Check` describes the fields."""

    command: str
    gate: Literal["untried", "gating", "no-regressions", "not-yet"] = "untried"
    old_failures: tuple[str, ...] = ()
    passed: bool | None = None
    origin: CheckOrigin = "named"

    @property
    def is_guessed(self) -> bool:
        return self.origin in ("found", "lint")


@dataclass(frozen=True)
class Checks:
    setup: CheckRecord | None = None
    named: tuple[CheckRecord, ...] | None = None
    """None until something names the checks. An empty tuple says that there are none."""
    detected: bool = False
    """The base has been searched for its own setup and checks."""
    project_has_tests: bool = False
    """That search has found files that define tests."""
    serial: bool = False
    """Checks have clashed, and run one at a time."""

    @property
    def shared(self) -> tuple[CheckRecord, ...]:
        return self.named or ()

    @property
    def with_setup(self) -> tuple[CheckRecord, ...]:
        return (*self.shared, self.setup) if self.setup else self.shared

    def find(self, command: str) -> CheckRecord | None:
        return next((check for check in self.with_setup if check.command == command), None)


@dataclass(frozen=True)
class Testing:
    """How far the result has come through the final checks and the review."""

    commit: str | None = None
    """The commit that has passed."""
    reviewed: bool = False
    repair_rounds: int = 0
    review_rounds: int = 0
    last_gaps: tuple[str, ...] = ()
    """The items that the last round of fixes was for."""


@dataclass(frozen=True)
class NoteRecord:
    """Guidance from the user. The conversation has its whole text."""

    id: str
    text: str
    task_id: str | None
    created_at: datetime
    receipts: Mapping[str, Literal["queued", "delivered"]] = field(default_factory=dict)
    needs_task: bool = False
    """Work had landed before it came, and no task has been added yet to bring that work in line."""
    archived: bool = False
    """The result that it was for has been merged, so it binds no more."""


@dataclass(frozen=True)
class Target:
    """The branch of the user's that a session builds on, and keeps up with."""

    ref: str | None = None
    """Its full name. None if the base is a commit that no branch was named for."""
    is_chosen: bool = False
    """It comes from `--base`, and so holds whatever is checked out."""


@dataclass(frozen=True)
class Move:
    """Where a sync takes the session's branch."""

    base: str
    tip: str


@dataclass(frozen=True)
class Proposal:
    """The session's work on a remote, and its pull request."""

    branch: str
    commit: str | None = None
    """Where that branch was when Loki last pushed it or took it in."""
    number: int | None = None
    url: str = ""
    is_draft: bool = False
    is_held_back: bool = False
    """It is a draft only because the session is unfinished."""


@dataclass(frozen=True)
class Delivery:
    """What is to be done with the result, and what has been."""

    merge_into: str | None = None
    pr: bool = False
    draft: bool = False
    follow: bool = False
    deploy: bool = False
    deployment: Literal["none", "begun", "live", "probed"] = "none"
    """`begun` is saved before the command runs, so that a kill never leads to a second deployment."""
    commit: str | None = None
    """What `deployment` and `done` are about."""
    done: tuple[str, ...] = ()
    goal_met: str | None = None
    """What the latest run has done for `loki sync` or `loki pr`."""

    @property
    def is_requested(self) -> bool:
        return bool(self.merge_into or self.pr or self.deploy)


@dataclass(frozen=True)
class Agents:
    active: int = 0
    spawned: int = 0
    completed: int = 0
    usage: Usage = field(default_factory=Usage)
    cooldowns: tuple[Cooldown, ...] = ()
    tools: tuple[str, ...] = ()


@dataclass(frozen=True)
class WarningRecord:
    text: str
    red_check: str | None = None
    """The check whose failure it is about. The warning goes once that check passes."""


@with_config(ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True))
@dataclass(frozen=True, kw_only=True)
class State:
    version: Literal[2] = 2
    session: SessionRecord
    life: Annotated[Life, Field(discriminator="tag")] = field(default_factory=Starting)
    run: RunRecord
    base: str
    tip: str
    target: Target = Target()
    move: Move | None = None
    """A sync that has been checked, and that a crash may have cut short."""
    plan: Planning = Planning()
    checks: Checks = Checks()
    testing: Testing = Testing()
    delivery: Delivery = Delivery()
    proposal: Proposal | None = None
    phase: Phase | None = None
    phases: tuple[PhaseInfo, ...] = field(default_factory=lambda: tuple(PhaseInfo(phase=each) for each in Phase))
    agents: Agents = field(default_factory=Agents)
    warnings: tuple[WarningRecord, ...] = ()
    entries_seen: int = 0
    """The last of the user's entries in the conversation that this state takes account of."""
    notes: tuple[NoteRecord, ...] = ()
    requirements: tuple[RequirementRecord, ...] = ()
    retired: tuple[RequirementRecord, ...] = ()
    """The requirements of merged results that have no proof. They count again only when an undo concerns them."""
    tasks: TaskTable = field(default_factory=TaskTable)

    @property
    def status(self) -> SessionStatus:
        return status_of(self.life)

    @property
    def is_proved(self) -> bool:
        """Whether nothing is left to do, and the tip is the very commit that has passed the testing phase."""
        return self.testing.commit == self.tip and not self.tasks.any_open()

    def find_task(self, given: str) -> TaskRecord:
        return self.tasks.find(given, self.session.id)
