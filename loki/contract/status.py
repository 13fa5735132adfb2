"""The providers, the roles, and the statuses that users see."""

from enum import StrEnum


class Provider(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    GEMINI = "gemini"
    CUSTOM = "custom"

    @classmethod
    def _missing_(cls, value: object) -> Provider | None:
        """A provider may be written in any letter case."""
        return next((provider for provider in cls if provider == str(value).strip().lower()), None)


class Role(StrEnum):
    PLANNER = "planner"
    WORKER = "worker"
    REVIEWER = "reviewer"
    CHECK = "check"


class Kind(StrEnum):
    """How a requirement is shown to be met, from the strictest way to the laxest."""

    NEW = "new"
    KEEPS = "keeps"
    READ = "read"
    MANUAL = "manual"


class Standing(StrEnum):
    """What is known of a requirement. `manual` is yours to check; `overruled` was cancelled by your later words."""

    PROVED = "proved"
    READ = "read"
    ACCEPTED = "accepted"
    OVERRULED = "overruled"
    MANUAL = "manual"
    UNVERIFIED = "unverified"
    NOT_MET = "not-met"


class Phase(StrEnum):
    BOOTSTRAP = "bootstrap"
    PLANNING = "planning"
    DEVELOPMENT = "development"
    TESTING = "testing"
    DEPLOYMENT = "deployment"
    MONITORING = "monitoring"


class PhaseStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    STOPPED = "stopped"
    NOT_REQUESTED = "not-requested"


class SessionStatus(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    PAUSED = "paused"
    STOPPING = "stopping"
    STOPPED = "stopped"
    FAILED = "failed"
    COMPLETED = "completed"

    @property
    def ended(self) -> bool:
        return self in (SessionStatus.STOPPED, SessionStatus.FAILED, SessionStatus.COMPLETED)


class TaskStatus(StrEnum):
    """`pending` waits for a dependency or an answer; `queued` is ready and waits for a worker."""

    PENDING = "pending"
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    SKIPPED = "skipped"

    @property
    def open(self) -> bool:
        return self in (TaskStatus.PENDING, TaskStatus.QUEUED, TaskStatus.RUNNING)
