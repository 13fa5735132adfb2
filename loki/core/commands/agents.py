"""What happens during an agent's turn."""

from typing import NamedTuple

from loki.contract.session import Cooldown, Usage
from loki.contract.status import Provider, Role
from loki.core.progress import ProviderConversation


class Agent(NamedTuple):
    name: str
    """A task's id, or a name from `core.names`."""
    role: Role
    provider: Provider
    task_id: str | None


class TurnBegan(NamedTuple):
    """The agent's process starts. Its prompt holds every note that it has not had."""

    agent: Agent
    prompt_chars: int


class TurnEnded(NamedTuple):
    agent: Agent
    finished: bool
    """False if Loki has cut the turn short."""
    failure: str | None = None


class AgentStepped(NamedTuple):
    """A step of an agent, in a run that records each as an event."""

    agent: Agent
    line: str


class ConversationChanged(NamedTuple):
    task_id: str
    conversation: ProviderConversation


class NoteQueued(NamedTuple):
    name: str
    note_id: str


class NoteDelivered(NamedTuple):
    agent: Agent
    note_id: str


class ToolsSeen(NamedTuple):
    names: tuple[str, ...]


class Spent(NamedTuple):
    """What has been spent since the agent's last report."""

    task_id: str | None
    usage: Usage


class ProviderLimited(NamedTuple):
    cooldown: Cooldown
    message: str


class AgentsWait(NamedTuple):
    """Why no agent can work, or None once one can."""

    line: str | None
