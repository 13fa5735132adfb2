"""Visits to the tasks of a session that runs. The other tasks go on."""

import asyncio
from typing import Any

from loki.contract.requests import VisitRequest
from loki.contract.visits import Room
from loki.core.commands.visits import VisitEnded
from loki.store.failures import as_user_error
from loki.supervisor.pace import Pace
from loki.supervisor.saver import Saver
from loki.supervisor.tasks.scheduler import Scheduler
from loki.supervisor.visits.host import Host, Welcome
from loki.waiting import cancel


class Visits:
    def __init__(self, host: Host, pace: Pace, saver: Saver, scheduler: Scheduler) -> None:
        self._host = host
        self._ledger = host.ledger
        self._pace = pace
        self._saver = saver
        self._scheduler = scheduler
        self._latest: dict[str, asyncio.Task[str]] = {}

    async def begin(self, request: VisitRequest) -> Room | None:
        """None means that the run is ending, or that the visitor has gone."""
        task_id = self._ledger.state.find_task(request.task_id).id
        if earlier := self._latest.get(task_id):  # its visitor has left, or this one would not have the lock
            await asyncio.wait([earlier])
        ready: asyncio.Future[Room] = asyncio.Future()
        async with self._pace.landing_lock:
            self._ledger.apply(request)
            worker = self._scheduler.interrupt(task_id)
            visit = asyncio.create_task(self._see_through(task_id, request.attach, worker, ready.set_result))
            self._latest[task_id] = visit
        either: list[asyncio.Future[Any]] = [ready, visit]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if ready.done():
            return ready.result()
        if not visit.cancelled():
            visit.result()
        return None

    async def outcome(self, task_id: str) -> str | None:
        """Say what has come of the latest visit to a task, once it is over."""
        visit = self._latest.get(task_id)
        if not visit:
            return None
        await asyncio.wait([visit])
        if visit.cancelled():
            return None
        await self._saver.save_now()
        return visit.result()

    async def end(self) -> None:
        """Visitors may stay. The next run finds their edits."""
        await cancel(*self._latest.values())

    async def _see_through(
        self, task_id: str, attach: bool, worker: asyncio.Task[None] | None, welcome: Welcome
    ) -> str:
        try:
            if worker:
                await asyncio.wait([worker])
            ended = await self._host.lend_task(task_id, attach, welcome)
        except Exception as error:
            self._ledger.apply(VisitEnded(task_id))
            raise as_user_error(error) from error
        return self._ledger.apply(ended)
