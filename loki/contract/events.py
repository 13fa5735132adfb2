"""What happens in a session, as people and scripts watch it."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from loki.contract.base import Model
from loki.contract.event_types import (
    AgentEventType,
    CheckEventType,
    InputEventType,
    PhaseEventType,
    ProviderEventType,
    SessionEventType,
    TaskEventType,
)
from loki.contract.status import Phase, Provider, Role, SessionStatus, TaskStatus


class EventData(Model):
    message: str = Field(description="The event as one plain line.")


class SessionEventData(EventData):
    status: SessionStatus


class PhaseEventData(EventData):
    phase: Phase


class TaskEventData(EventData):
    task_id: str
    status: TaskStatus
    attempt: int


class AgentEventData(EventData):
    role: Role
    provider: Provider
    task_id: str | None


class CheckEventData(EventData):
    command: str
    task_id: str | None
    seconds: float


class InputEventData(EventData):
    note_id: str | None
    task_id: str | None


class ProviderEventData(EventData):
    provider: Provider
    until: datetime


class EventBase(Model):
    id: int = Field(description="Rises within a session.")
    timestamp: datetime
    session_id: str


class SessionEvent(EventBase):
    type: SessionEventType
    data: SessionEventData


class PhaseEvent(EventBase):
    type: PhaseEventType
    data: PhaseEventData


class TaskEvent(EventBase):
    type: TaskEventType
    data: TaskEventData


class AgentEvent(EventBase):
    type: AgentEventType
    data: AgentEventData


class CheckEvent(EventBase):
    type: CheckEventType
    data: CheckEventData


class InputEvent(EventBase):
    type: InputEventType
    data: InputEventData


class ProviderEvent(EventBase):
    type: ProviderEventType
    data: ProviderEventData


Event = Annotated[
    SessionEvent | PhaseEvent | TaskEvent | AgentEvent | CheckEvent | InputEvent | ProviderEvent,
    Field(discriminator="type"),
]
