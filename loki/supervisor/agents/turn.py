"""One turn of one agent, as the supervisor sees it: what goes in, and what it reports on the way."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from loki.contract.session import Usage
from loki.contract.status import Provider
from loki.contract.text import one_line
from loki.core import queries
from loki.core.commands import agents as commands
from loki.core.commands.session import Activity
from loki.core.progress import ProviderConversation
from loki.core.roles import RoleSpec
from loki.prompts import parts
from loki.providers.base import Result, Steer
from loki.store.ledger import Ledger
from loki.store.memory import Memory
from loki.waiting import cancel
from loki.workspace.base import TurnRequest, Workspace

_LOGGED_CHARS = 8000
_SECONDS_BETWEEN_LINES = 0.2


@dataclass
class Job:
    """What one agent is asked to do, over as many turns as that takes."""

    role: RoleSpec[object]
    name: str
    workspace: Workspace
    provider: Provider
    brief: Callable[[Memory], str]
    """What follows the role's prompt: all that an agent with no memory needs to know."""
    task_id: str | None = None
    schema: dict[str, Any] | None = None
    conversation: ProviderConversation = field(default_factory=ProviderConversation)

    def converse(self, ledger: Ledger, conversation: ProviderConversation) -> None:
        """A task's conversation is stored, so that a later run can go on with it."""
        self.conversation = conversation
        if self.task_id:
            ledger.apply(commands.ConversationChanged(self.task_id, conversation))


class LiveTurn:
    """It is also the adapter's `Listener`."""

    def __init__(
        self, ledger: Ledger, job: Job, provider: Provider, verbose: bool, on_spend: Callable[[LiveTurn], None]
    ) -> None:
        self.agent = commands.Agent(job.name, job.role.role, provider, job.task_id)
        self.usage = Usage()
        self.refusal = ""
        """The last sign of a write that the fence refused."""
        self.has_replied = False
        """Whether the model has begun a reply."""
        self.on_reply: Callable[[], object] = lambda: None
        self._ledger = ledger
        self._job = job
        self._verbose = verbose
        self._on_spend = on_spend
        self._inbox: asyncio.Queue[Steer] = asyncio.Queue()
        self._in_prompt = [note.id for note in queries.undelivered(ledger.state, job.name)]
        self._offered = set(self._in_prompt)
        self._has_spoken = False
        self._unshown = ""
        self._resting: asyncio.TimerHandle | None = None
        self._working: asyncio.Task[Result] | None = None

    async def take(self, request: TurnRequest) -> Result | None:
        """None if the turn was interrupted."""
        working = asyncio.create_task(self._job.workspace.take_turn(request, self, self._inbox))
        self._working = working
        try:
            await asyncio.wait([working])
        finally:
            try:
                await cancel(working)
            finally:
                if self._resting:
                    self._resting.cancel()
        return None if working.cancelled() else working.result()

    def interrupt(self) -> None:
        if self._working and not self._working.cancelling():
            self._working.cancel()

    def pass_on_notes(self) -> None:
        """Hand the agent each note that has come since its prompt was made."""
        for note in queries.undelivered(self._ledger.state, self.agent.name):
            if note.id not in self._offered:
                self._offered.add(note.id)
                self._ledger.apply(commands.NoteQueued(self.agent.name, note.id))
                self._inbox.put_nowait(Steer(note.id, parts.new_guidance(self._ledger.memory, [note])))

    def conversation(self, id: str) -> None:
        self._job.converse(self._ledger, replace(self._job.conversation, id=id))

    def prompted(self) -> None:
        if not self._has_spoken:
            self._ledger.apply(Activity(self.agent.task_id, f"{self.agent.provider} is waiting for the model"))

    def accepted(self) -> None:
        self.has_replied = True
        self.on_reply()
        if not self._has_spoken:
            self._show(f"{self.agent.provider} is at work")
        while self._in_prompt:
            self.delivered(self._in_prompt.pop(0))

    def delivered(self, steer_id: str) -> None:
        self._ledger.apply(commands.NoteDelivered(self.agent, steer_id))

    def activity(self, text: str) -> None:
        if line := one_line(self._log(text), 160):
            self._show(line)
            if self._verbose:
                self._ledger.apply(commands.AgentStepped(self.agent, line))

    def output(self, text: str) -> None:
        self._log(text, indent="    ")

    def tools(self, names: Sequence[str]) -> None:
        self._ledger.apply(commands.ToolsSeen(tuple(names)))

    def spent(self, usage: Usage) -> None:
        if usage == self.usage:
            return
        self._ledger.apply(commands.Spent(self.agent.task_id, usage - self.usage))
        self.usage = usage
        self._on_spend(self)

    def _show(self, line: str) -> None:
        """Of a burst of lines, the status gets the first and the last."""
        self._has_spoken = True
        self._unshown = line
        if not self._resting:
            self._show_the_latest()

    def _show_the_latest(self) -> None:
        self._resting = None
        if self._unshown:
            self._ledger.apply(Activity(self.agent.task_id, self._unshown))
            self._unshown = ""
            self._resting = asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_LINES, self._show_the_latest)

    def _log(self, text: str, indent: str = "") -> str:
        text = self._ledger.secrets.excerpt(text, _LOGGED_CHARS).strip("\n")
        if text.strip():
            self._ledger.log(self.agent.name, indent + text.replace("\n", f"\n{indent}"))
            self.refusal = self._job.workspace.explain(text) or self.refusal
        return text
