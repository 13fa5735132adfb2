"""The types of events, which read `noun:verb`."""

from typing import Literal

SessionEventType = Literal[
    "session:started",
    "session:resumed",
    "session:paused",
    "session:stopped",
    "session:failed",
    "session:completed",
    "session:noted",
    "session:warned",
    "session:reset",
]
PhaseEventType = Literal["phase:started", "phase:completed", "phase:failed"]
TaskEventType = Literal[
    "task:started",
    "task:retried",
    "task:conflicted",
    "task:held",
    "task:completed",
    "task:failed",
    "task:skipped",
    "task:reopened",
    "task:added",
    "task:edited",
]
AgentEventType = Literal["agent:spawned", "agent:output", "agent:completed", "agent:failed"]
CheckEventType = Literal["check:passed", "check:failed"]
InputEventType = Literal["input:requested", "input:received", "input:delivered"]
ProviderEventType = Literal["provider:limited", "provider:retried"]
EventType = Literal[
    SessionEventType,
    PhaseEventType,
    TaskEventType,
    AgentEventType,
    CheckEventType,
    InputEventType,
    ProviderEventType,
]
