"""The development phase: starts each task the moment its dependencies have landed and a worker is free."""

import asyncio

from loki.core import queries
from loki.core.commands.tasks import HeldWorkReleased, TaskStarted
from loki.core.task import Held, ReadyToLand, SkipReason
from loki.store.ledger import Ledger
from loki.supervisor.agents.runner import AgentRunner
from loki.supervisor.halt import Halt
from loki.supervisor.pace import Pace
from loki.supervisor.tasks.worker import Worker
from loki.waiting import cancel


class Scheduler:
    def __init__(self, ledger: Ledger, pace: Pace, worker: Worker, agents: AgentRunner) -> None:
        self._ledger = ledger
        self._pace = pace
        self._worker = worker
        self._agents = agents
        self._running: dict[str, asyncio.Task[None]] = {}

    async def develop(self) -> None:
        """Returns once every task has landed or been skipped. Otherwise it raises why not."""
        halt = None
        try:
            while True:
                halt = self._collect() or halt
                if not halt and not self._pace.paused:
                    halt = self._dispatch()
                if self._running:
                    await self._pace.changed.wait()
                elif halt:
                    raise halt
                elif self._pace.paused:
                    await self._pace.unpaused()
                elif self._is_finished():
                    return
        finally:
            await cancel(*self._running.values())
            self._running.clear()

    def drop_skipped(self) -> None:
        """End the work on each task that the user has skipped."""
        for task_id, work in self._running.items():
            if self._ledger.state.tasks[task_id].was_skipped(SkipReason.USER) and not work.cancelling():
                work.cancel()

    def _collect(self) -> Halt | None:
        """Take back the workers that have ended. A gentle halt is returned, and any other is raised."""
        gentle = None
        for task_id in [task_id for task_id, work in self._running.items() if work.done()]:
            work = self._running.pop(task_id)
            error = None if work.cancelled() else work.exception()
            if isinstance(error, Halt) and error.gentle:
                gentle = error
            elif error:
                raise error
        return gentle

    def _dispatch(self) -> Halt | None:
        while len(self._running) < self._ledger.state.run.jobs:
            task = self._ledger.state.tasks.next_ready()
            if not task or task.id in self._running:
                return None
            needs_agent = not isinstance(task.progress.step, ReadyToLand)
            if needs_agent and (halt := self._agents.over_limit()):
                return halt
            self._ledger.apply(TaskStarted(task.id))
            self._running[task.id] = asyncio.create_task(self._worker.work_on(task.id))
            self._running[task.id].add_done_callback(lambda _: self._pace.changed.fire())
        return None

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
