"""Runs a session's main loop, or only as much of it as `loki sync`, `loki pr` or `loki undo` asks for."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from loki.contract.errors import LokiError, conflict
from loki.contract.status import Phase
from loki.core import queries, undoing
from loki.core.commands.delivery import GoalMet, SyncRetried, TargetSet
from loki.core.commands.session import BaseMoved, Warn
from loki.core.incoming import Sync
from loki.core.launch import Launch
from loki.core.life import Cause, Ending
from loki.repository import bases
from loki.repository.branch import Branch
from loki.store.ledger import Ledger
from loki.supervisor.delivery.pull_request import Publisher
from loki.supervisor.delivery.syncing import Incoming, Syncer
from loki.supervisor.halt import Halt
from loki.supervisor.phase import phase
from loki.waiting import offload


@dataclass
class Goals:
    ledger: Ledger
    branch: Branch
    syncer: Syncer
    publisher: Publisher
    main_loop: Callable[[], Awaitable[None]]
    launch: Launch
    earlier_ending: Ending | None

    async def run(self) -> None:
        """A goal starts none of the session's other tasks: an unfinished session ends as it had ended before."""
        if self.launch.goal == "sync":
            with phase(self.ledger, Phase.DEVELOPMENT):
                self.ledger.apply(GoalMet(await self._sync()))
            if queries.has_work_left(self.ledger.state):
                raise Halt(self._as_before())
        elif self.launch.goal == "pr":
            if self._is_unfinished():
                ending = self._as_before()
                await self._draft(ending)
                raise Halt(ending)
            if sync := self._unfinished_sync():
                self.ledger.apply(SyncRetried(sync.commit))
        elif self.launch.undo:
            await self._undo_alone(self.launch.undo.task_id)
        try:
            await self.main_loop()
        except Halt as halt:
            if halt.ending.cause is Cause.TASKS_FAILED:
                await self._draft_after_failure(halt.ending)
            raise

    async def _undo_alone(self, task_id: str) -> None:
        """An undo is no reason to go on with a session's other work. Where there is none, the main loop does it."""
        state = self.ledger.state
        undo = undoing.latest_undo(state, state.find_task(task_id).id)
        assert undo
        if state.plan.wanted or any(not task.is_settled and task is not undo for task in state.tasks):
            with phase(self.ledger, Phase.DEVELOPMENT):
                await offload(self.syncer.trial.checker.bars.load)
                await self.syncer.scheduler.develop(only=undo.id)
            raise Halt(self._as_before())

    async def _sync(self) -> str:
        ledger = self.ledger
        name = self.branch.name
        before = ledger.state
        incoming = await self._incoming()
        if before.tip == before.base != incoming.commit:  # there is no work to join, and the checks get a new first try
            await offload(self.branch.point_at, incoming.commit)
            ledger.apply(BaseMoved(incoming.commit))
        elif before.tip != before.base and await self.syncer.is_merged_into(incoming):
            ledger.apply(SyncRetried(None))
            return f"Nothing to sync: {incoming.name} has all of {name}."
        else:
            await self.syncer.sync(incoming)
        if ledger.state.tip == before.tip:
            return f"Nothing to sync: {name} has all of {incoming.name}."
        return f"{name} now builds on {incoming.name} ({incoming.commit[:7]})."

    async def _incoming(self) -> Incoming:
        base = self.launch.base
        target = self.launch.target
        if base and target:
            self.ledger.apply(TargetSet(target))
            return Incoming(bases.short(target.ref or base[:7]), base)
        if incoming := await self.syncer.target():
            return incoming
        raise conflict("This session has no branch to keep up with.", "Run `loki sync --base BRANCH`.")

    async def _draft(self, ending: Ending) -> None:
        with phase(self.ledger, Phase.DEPLOYMENT):
            await self.publisher.publish(unfinished=ending)

    async def _draft_after_failure(self, ending: Ending) -> None:
        """A pull request that is under review is not turned into a draft unasked. The task stays the reason to end."""
        state = self.ledger.state
        is_under_review = state.proposal and state.proposal.number and not state.proposal.is_draft
        if not state.delivery.pr or state.tip == state.base or is_under_review or self._unfinished_sync():
            return
        try:
            await self._draft(ending)
        except LokiError as error:
            self.ledger.apply(Warn(f"No draft of what has landed was opened. {error}"))

    def _is_unfinished(self) -> bool:
        """A result that is only untested, since the user has added to it, is tested now."""
        state = self.ledger.state
        was_completed = self.earlier_ending and self.earlier_ending.cause is Cause.DONE
        return queries.has_work_left(state) or not (state.is_proved or was_completed or self._unfinished_sync())

    def _unfinished_sync(self) -> Sync | None:
        return next((task.sync for task in self.ledger.state.tasks if task.sync and not task.is_settled), None)

    def _as_before(self) -> Ending:
        ending = self.earlier_ending
        if ending and ending.cause not in (Cause.DONE, Cause.TASKS_FAILED, Cause.QUESTION):
            return ending
        return queries.leftovers(self.ledger.state) or Ending(Cause.USER, "The session is not finished.")
