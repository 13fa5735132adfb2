"""The types and names that only the HTTP API has."""

from typing import Literal

from pydantic import Field

from loki.contract.base import Input, Model, absent
from loki.contract.conversation import Message
from loki.contract.errors import ErrorCode
from loki.contract.event_types import EventType
from loki.contract.events import Event
from loki.contract.requests import SessionRequest, SpecPaths, StartOptions
from loki.contract.session import Session

OPT_IN = "Loki-Experimental"
"""The header that admits experimental operations and fields, when it is `true`."""
LATEST = "latest"
"""Stands for the latest session in a path."""

STATUSES = {
    ErrorCode.VALIDATION_ERROR: 400,
    ErrorCode.UNAUTHORIZED: 401,
    ErrorCode.FORBIDDEN: 403,
    ErrorCode.SESSION_NOT_FOUND: 404,
    ErrorCode.TASK_NOT_FOUND: 404,
    ErrorCode.NOT_FOUND: 404,
    ErrorCode.METHOD_NOT_ALLOWED: 405,
    ErrorCode.SESSION_ALREADY_RUNNING: 409,
    ErrorCode.CONFLICT: 409,
    ErrorCode.BODY_TOO_LARGE: 413,
    ErrorCode.PROVIDER_NOT_AVAILABLE: 424,  # not 503, which clients retry: only the user can mend these
    ErrorCode.SANDBOX_NOT_AVAILABLE: 424,
    ErrorCode.CLUSTER_NOT_AVAILABLE: 424,
    ErrorCode.STATE_UNREADABLE: 500,
    ErrorCode.OPERATION_FAILED: 500,
    ErrorCode.INTERNAL_ERROR: 500,
    ErrorCode.SERVER_STOPPING: 503,
}

EventFilter = Literal["session", "phase", "task", "agent", "check", "input", "provider", EventType]


class EmptyRequest(Input):
    """An operation without parameters."""


class PreviewRequest(Input):
    prd_path: SpecPaths = None
    options: StartOptions | None = None


class StatusRequest(SessionRequest):
    processes: bool | None = absent("Add each running agent's CPU and memory.", experimental=True)


class LogsRequest(SessionRequest):
    task_id: str | None = Field(default=None, description="A task, `planner`, `reviewer` or `checks`; else all.")
    tail: int = Field(default=1000, ge=0, le=100_000, description="How many of the last lines.")


class EventsRequest(Input):
    session_id: str | None = Field(
        default=None, description="If left out: the latest session's events, then whatever happens in any session."
    )
    types: list[EventFilter] = Field(default_factory=list, description="`task:failed`, or `task` for all of that noun.")
    after: int = Field(default=0, ge=0, description="Begin after the event with this id.")
    tail: int | None = Field(default=None, ge=0, description="Begin at most this many events before the end.")
    follow: bool = Field(default=True, description="False ends the stream after what has happened so far.")


class ContextPreview(Model):
    message_count: int
    last_role: Literal["user", "assistant", "system"] | None


class SessionView(Model):
    """A session as a chat window would show it."""

    session: Session | None = Field(description="Null while the repository has none.")
    messages: list[Message] = Field(description="The conversation, with folded entries left out.")
    tools: list[str] = Field(description="The tools that the last agent reported.")
    events: list[Event] = Field(description="The latest, oldest first.")
    context_preview: ContextPreview
