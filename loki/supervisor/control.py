"""Carries out the user's requests while the session runs: first in the records, then in the processes."""

from collections.abc import Callable
from dataclasses import dataclass

from loki.contract import requests
from loki.contract.errors import conflict
from loki.contract.replies import ActionResponse, InjectInputResponse
from loki.contract.text import some
from loki.core import public
from loki.core.life import Cause, Ending, Paused
from loki.core.task import Running
from loki.store.channel import Request
from loki.store.ledger import Ledger, imagine
from loki.supervisor.agents.runner import AgentRunner
from loki.supervisor.pace import Pace
from loki.supervisor.saver import Saver
from loki.supervisor.tasks.scheduler import Scheduler
from loki.supervisor.visits.live import Visits
from loki.workspace.base import Workspaces

STOPPED_BY_USER = Ending(Cause.USER, "Stopped by the user.")


@dataclass
class Control:
    ledger: Ledger
    pace: Pace
    saver: Saver
    workspaces: Workspaces
    agents: AgentRunner
    scheduler: Scheduler
    visits: Visits
    halt: Callable[[Ending], None]
    is_ending: Callable[[], bool]

    async def carry_out(self, request: Request) -> object:
        """None tells the caller to act itself, as it can once this run has ended."""
        if isinstance(request, requests.ProcessesRequest):
            return await self.workspaces.use()
        if isinstance(request, requests.VisitRequest):
            return None if self.is_ending() else await self.visits.begin(request)
        if isinstance(request, requests.LeaveRequest):
            return await self.visits.outcome(request.task_id)
        if isinstance(request, requests.StopRequest):
            self.halt(STOPPED_BY_USER)
            return self.ledger.steer(request)
        if isinstance(request, requests.PauseRequest | requests.UnpauseRequest):
            reply = await self._pause_or_go_on(request)
        else:
            async with self.pace.landing_lock:
                reply = self._steer(request)
                self.agents.pass_on_notes()
                self.scheduler.drop_skipped()
        at_work = list(self.agents.live)  # a turn may end while the state is saved
        self.pace.changed.fire()
        if reply:
            await self.saver.save_now()
        if isinstance(request, requests.InjectInputRequest) and isinstance(reply, InjectInputResponse):
            return await self._with_receipts(reply, request.wait, at_work)
        return reply

    @property
    def _is_frozen(self) -> bool:
        return self.ledger.state.life == Paused(frozen=True)

    def _steer(self, request: requests.Steering) -> ActionResponse | None:
        if self.is_ending():
            return None
        if isinstance(request, requests.LiveRequest):
            imagine(self.ledger.state, [request])  # the rule's own refusal is the more telling one
            if request.with_options:
                raise conflict("A live session cannot take new options.", "Leave them out, or run `loki stop` first.")
            if request.dry_run:
                return None
        return self.ledger.steer(request)

    async def _pause_or_go_on(self, request: requests.Steering) -> ActionResponse | None:
        """A pause waits for no landing: one that is under way has no process left to freeze."""
        reply = self._steer(request)
        if reply and self._is_frozen:
            await self.workspaces.freeze()
        elif reply and not self.pace.paused:
            await self.workspaces.thaw()
        return reply

    async def _with_receipts(self, reply: InjectInputResponse, wait: bool, at_work: list[str]) -> InjectInputResponse:
        if wait:
            reply.message = await self._await_delivery(reply.note.id, reply.message, at_work)
        reply.note = next(public.note(note) for note in self.ledger.state.notes if note.id == reply.note.id)
        return reply

    async def _await_delivery(self, note_id: str, message: str, at_work: list[str]) -> str:
        def receipts() -> dict[str, str]:
            return next(dict(note.receipts) for note in self.ledger.state.notes if note.id == note_id)

        def without_it() -> list[str]:
            return [name for name in receivers if receipts()[name] != "delivered"]

        def may_still_come() -> bool:
            return not self._is_frozen and not self.is_ending() and any(map(self._is_at_work, without_it()))

        receivers = [name for name in at_work if name in receipts()]
        if self._is_frozen:
            return f"{message} The session is paused, so there is nothing to wait for."
        if not receivers:
            return f"{message} No agent is at work, so there is nothing to wait for."
        await self.pace.changed.until(lambda: not may_still_come())
        if missed := without_it():
            return f"Stored, but not yet with {some(missed)}, no longer at work."
        return f"Delivered to {some(receivers)}."

    def _is_at_work(self, name: str) -> bool:
        tasks = self.ledger.state.tasks
        return name in self.agents.live or (name in tasks and isinstance(tasks[name].state, Running))
