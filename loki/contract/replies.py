"""What the operations answer, besides a session's status."""

from typing import Literal

from pydantic import Field

from loki.contract.base import Model, absent
from loki.contract.plan import Preview
from loki.contract.session import Note
from loki.contract.status import Provider, SessionStatus


class ActionResponse(Model):
    """What came of a command."""

    session_id: str
    status: SessionStatus
    message: str


class StartSessionResponse(ActionResponse):
    """A session is under way. After a dry run `sessionId` is empty."""

    notices: list[str] = Field(default_factory=list, description="How the spec was read, who pays, and the like.")
    launched: bool = Field(default=True, description="False when the session was running already.")
    after_event: int = Field(default=0, description="The id of the last event before this run.")
    preview: Preview | None = absent("What would run, after a dry run.")


class UndoResponse(StartSessionResponse):
    task_id: str = Field(description="The task that takes the commit out.")
    dependents: list[str] = Field(description="The tasks that depend on what is taken out, directly or not.")


class InjectInputResponse(ActionResponse):
    note: Note


class PullRequestResponse(ActionResponse):
    url: str
    number: int
    branch: str = Field(description="The branch on the remote.")
    draft: bool
    after_event: int = Field(description="The id of the last event before this answer.")


class DiffResponse(Model):
    session_id: str
    base: str
    tip: str
    stat: str
    patch: str


class Verified(Model):
    """One check, or one requirement's proof."""

    name: str = Field(description="The check's command, or the requirement's id.")
    kind: Literal["check", "proof"]
    passed: bool
    detail: str | None = Field(default=None, description="Why it failed.")


class VerifyResponse(Model):
    session_id: str
    commit: str
    passed: bool = Field(description="False also if there was nothing to run.")
    results: list[Verified]
    message: str


class CleanResponse(Model):
    cleaned: list[str] = Field(description="Sessions whose worktrees and logs were removed.")
    kept: list[str] = Field(description="Branches and refs that hold unmerged work.")
    message: str


class InitResponse(Model):
    written: list[str]
    kept: list[str] = Field(description="Files that were there already.")
    message: str


class ExportResponse(Model):
    """What `loki schema` did."""

    folder: str
    written: list[str]
    removed: list[str] = Field(description="Files of an earlier export that this one does not have.")


class ServeResponse(Model):
    """Where `loki serve` listens."""

    url: str
    token_file: str | None = Field(description="Null when the token comes from `LOKI_API_TOKEN`.")


class ProviderHealth(Model):
    provider: Provider
    ready: bool
    version: str | None = None
    login: str | None = Field(default=None, description="The login that will pay.")
    problem: str | None = None
    fix: str | None = None
    notices: list[str] = Field(default_factory=list, description="What is left off, such as MCP servers.")


class ToolHealth(Model):
    name: str
    ready: bool
    detail: str
    fix: str | None = None


class NodeHealth(Model):
    """A node of a cluster. One that is not ready is left out of a run."""

    name: str
    ready: bool
    version: str | None = Field(description="Of Loki, with a digest of its code.")
    seats: int = Field(description="The tasks that it holds at once: the CPUs that it offers to Ray.")
    free_seats: int
    providers: list[ProviderHealth]
    tools: list[ToolHealth]
    problem: str | None = None
    fix: str | None = None


class ProviderFlags(Model):
    claude: bool
    codex: bool
    gemini: bool


class HealthResponse(Model):
    """`healthy`: the default provider is ready. `degraded`: only another is."""

    status: Literal["healthy", "degraded", "unhealthy"]
    version: str
    uptime: float = Field(description="Seconds since the client or server started.")
    providers: ProviderFlags
    active_session: str | None = Field(description="The id of this repository's latest live session.")
    details: list[ProviderHealth]
    tools: list[ToolHealth]
    nodes: list[NodeHealth] | None = absent("A cluster's nodes. `status` and `providers` then speak of those.")
