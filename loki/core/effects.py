"""What a change of state asks its writer to put on disk beside the state."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from loki.contract.conversation import Kind
from loki.contract.event_types import EventType


class Event(NamedTuple):
    """A line for `events.jsonl`."""

    type: EventType
    message: str
    data: Mapping[str, Any]


class Log(NamedTuple):
    """Text for the log of a task or a role."""

    name: str
    text: str


class Remember(NamedTuple):
    """An entry for the conversation."""

    kind: Kind
    text: str
    task_id: str | None


class Forget(NamedTuple):
    """The conversation is to be cleared."""


Effect = Event | Log | Remember | Forget
