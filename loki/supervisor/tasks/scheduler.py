"""The development phase: starts each task the moment its dependencies have landed and a worker is free."""

import asyncio
from functools import partial

from loki.core import mending, picking, queries
from loki.core.commands.plan import NotesTakenUp
from loki.core.commands.tasks import HeldWorkReleased, TaskStarted
from loki.core.progress import ReadyToLand
from loki.core.task import Held, Queued, SkipReason
from loki.prompts.text import template
from loki.store.ledger import Ledger
from loki.supervisor.agent_slots import most_tasks
from loki.supervisor.agents.runner import AgentRunner
from loki.supervisor.halt import Halt
from loki.supervisor.pace import Pace
from loki.supervisor.phases.mending import Mender
from loki.supervisor.phases.ordering import Orderer
from loki.supervisor.tasks.worker import Worker
from loki.waiting import cancel


class Scheduler:
    def __init__(
        self, ledger: Ledger, pace: Pace, worker: Worker, agents: AgentRunner, mender: Mender, orderer: Orderer
    ) -> None:
        self._ledger = ledger
        self._pace = pace
        self._worker = worker
        self._agents = agents
        self._mender = mender
        self._orderer = orderer
        self._mending: asyncio.Task[None] | None = None
        self._running: dict[str, asyncio.Task[None]] = {}

    async def develop(self, only: str | None = None) -> None:
        """Returns once every task, or `only` that one, has landed or been skipped. Otherwise it raises why not."""
        halt = None
        try:
            while True:
                halt = self._collect() or halt
                if not halt and not self._pace.paused:
                    self._take_up_notes()
                    halt = self._dispatch(only) if only else self._mend() or self._dispatch()
                if self._running or self._mending or self._ledger.state.tasks.visited():
                    await self._pace.changed.wait()
                elif halt:
                    raise halt
                elif self._pace.paused:
                    await self._pace.unpaused()
                elif (only and self._ledger.state.tasks[only].is_settled) or self._is_finished():
                    return
        finally:
            await cancel(*self._running.values(), *filter(None, [self._mending]))
            self._running.clear()
            self._mending = None

    def has_work(self) -> bool:
        """Whether any task is open, counting one that a note has just called for."""
        self._take_up_notes()
        return self._ledger.state.tasks.any_open()

    def drop_skipped(self) -> None:
        """End the work on each task that the user has skipped."""
        for task_id, work in self._running.items():
            if self._ledger.state.tasks[task_id].was_skipped(SkipReason.USER) and not work.cancelling():
                work.cancel()

    def interrupt(self, task_id: str) -> asyncio.Task[None] | None:
        """End the work on a task, and return the worker, which still has to put the files away."""
        work = self._running.get(task_id)
        if work and not work.cancelling():
            work.cancel()
        return work

    def _collect(self) -> Halt | None:
        """Take back the workers that have ended. A gentle halt is returned, and any other is raised."""
        ended = [self._running.pop(id) for id, work in list(self._running.items()) if work.done()]
        if self._mending and self._mending.done():
            ended.append(self._mending)
            self._mending = None
        gentle = None
        for work in ended:
            error = None if work.cancelled() else work.exception()
            if isinstance(error, Halt) and error.gentle:
                gentle = error
            elif error:
                raise error
        return gentle

    def _take_up_notes(self) -> None:
        if any(note.needs_task for note in self._ledger.state.notes):
            self._ledger.apply(NotesTakenUp(template("apply_note")))

    def _mend(self) -> Halt | None:
        """The planner works beside the workers, on one request at a time."""
        state = self._ledger.state
        if self._mending or not (state.plan.order.implied or mending.concerned(state)):
            return None
        if halt := self._agents.over_limit():
            return halt
        request = self._orderer.order if state.plan.order.implied else self._mender.mend
        self._mending = asyncio.create_task(request())
        self._mending.add_done_callback(lambda _: self._pace.changed.fire())
        return None

    def _dispatch(self, only: str | None = None) -> Halt | None:
        slots = self._pace.agent_slots
        while slots.has_room and len(self._running) < most_tasks(self._ledger.state.run.jobs):
            task = self._ledger.state.tasks[only] if only else picking.next_task(self._ledger.state)
            if not task or not isinstance(task.state, Queued) or task.id in self._running:
                return None
            needs_agent = not (isinstance(task.progress.step, ReadyToLand) or task.is_plain_revert)
            if needs_agent and (halt := self._agents.over_limit()):
                return halt
            self._ledger.apply(TaskStarted(task.id))
            slots.take(task.id)
            self._running[task.id] = asyncio.create_task(self._worker.work_on(task.id))
            self._running[task.id].add_done_callback(partial(self._on_end, task.id))
        return None

    def _on_end(self, task_id: str, _work: object) -> None:
        self._worker.train.leave(task_id)
        self._pace.changed.fire()

    def _is_finished(self) -> bool:
        """Nothing runs and nothing can start. False if held work has been set free to land by itself."""
        state = self._ledger.state
        if ending := queries.leftovers(state):
            raise Halt(ending)
        if any(not task.carrier for task in state.tasks.having(Held)):
            self._ledger.apply(HeldWorkReleased())
            return False
        assert not state.tasks.any_open(), "a task waits for nothing"
        return True
