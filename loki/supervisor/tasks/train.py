"""The merge train, where tasks land.

Each finished task is stacked on the one ahead, all are checked side by side, and the branch moves in order.
So a check costs its time once, and the branch holds no unchecked tree.
"""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from loki.core.commands.session import TipMoved, Warn
from loki.core.commands.tasks import TaskLanded
from loki.repository.branch import Branch, Work
from loki.store.ledger import Ledger
from loki.supervisor.checks.judging import CheckRun
from loki.supervisor.halt import Halt, ending_for
from loki.supervisor.pace import Pace
from loki.supervisor.tasks.landing import Landing
from loki.supervisor.tasks.precedence import Precedence
from loki.waiting import Signal, cancel, offload, undisturbed


@dataclass(frozen=True)
class Landed:
    work_refs: list[str]
    """The refs that held the work until now."""


@dataclass(frozen=True)
class Conflict:
    merged: Work
    paths: list[str]


@dataclass(frozen=True)
class Red:
    candidate: Work
    run: CheckRun


class HeldBack:
    """The checks are green, but the agent has not had every note, or the task's own check has been replaced."""


End = Landed | Conflict | Red | HeldBack


@dataclass(eq=False)
class _Car:
    rider: Landing
    candidate: Work
    fate: asyncio.Future[bool] = field(default_factory=asyncio.Future)
    """True once it has landed. False once it, or a car ahead, has left the train."""


class Train:
    def __init__(self, ledger: Ledger, pace: Pace, branch: Branch) -> None:
        self._ledger = ledger
        self._pace = pace
        self._branch = branch
        self._cars: list[_Car] = []
        self._coupling = asyncio.Lock()
        self._restacking: set[Landing] = set()
        self._restacked = Signal()
        self._precedence = Precedence()

    async def ride(self, rider: Landing) -> End:
        """A conflict or a red check is blamed on a rider only once all that it was stacked on has landed."""
        if rider.has_checks:
            self._pace.agent_slots.give_up(rider.task_id)
        try:
            while True:
                await self._give_way(rider)
                end = await self._lap(rider)
                if isinstance(end, Conflict) and await rider.relock(end.merged, end.paths):
                    continue
                if end:
                    return end
        finally:
            self._back_in_line(rider)

    async def back_to_agent(self, task_id: str) -> None:
        """Wait for a place for the task's agent, if the task has given up its own."""
        await self._pace.agent_slots.regain(task_id)

    def leave(self, task_id: str) -> None:
        """The task no longer runs, so nobody is to wait for it."""
        self._precedence.release(task_id)
        self._pace.agent_slots.give_up(task_id)

    async def _give_way(self, rider: Landing) -> None:
        """Wait while an earlier task resolves a conflict in the rider's files."""
        while other := await self._must_wait_for(rider):
            self._back_in_line(rider)
            self._pace.agent_slots.give_up(rider.task_id)
            rider.wait_behind(other)
            await self._precedence.changed.wait()

    async def _must_wait_for(self, rider: Landing) -> str | None:
        if self._precedence.is_empty:
            return None
        changed = await rider.changed()
        return self._precedence.ahead_of(rider.task_id, changed, {car.rider.task_id for car in self._cars})

    async def _lap(self, rider: Landing) -> End | None:
        """None if the rider must be stacked again."""
        async with self._coupling:
            if await self._must_wait_for(rider):
                return None
            ahead = self._cars[-1] if self._cars else None
            parent = ahead.candidate.commit if ahead else self._ledger.state.tip
            candidate, conflicts = await offload(rider.stack, parent)
            if ahead and ahead.fate.done() and not ahead.fate.result():
                return None
            car = _Car(rider, candidate)
            if conflicts:
                self._precedence.reserve(rider.task_id, conflicts, await rider.changed())
            else:
                self._cars.append(car)
                self._precedence.changed.fire()
        if conflicts:
            return await self._blame_conflict(Conflict(candidate, conflicts), rider, ahead)
        try:
            run = await self._check(car)
            if not run:
                return None
            if self._is_green(run):
                if not await _lands(ahead):
                    return None
                await self._pace.clock.ticking.wait()
                async with self._pace.landing_lock:
                    if self._is_green(run):  # a landing ahead may have raised the bar
                        return await undisturbed(self._land(car, run)) if rider.may_land(run) else HeldBack()
        finally:
            self._uncouple(car)
        return await self._blame_red(car, run, ahead)

    async def _blame_conflict(self, conflict: Conflict, rider: Landing, ahead: _Car | None) -> Conflict | None:
        self._back_in_line(rider)
        if not ahead:
            return conflict
        if not await _lands(ahead):
            return None
        candidate, conflicts = await offload(rider.stack, self._ledger.state.tip)
        return Conflict(candidate, conflicts) if conflicts else None

    async def _blame_red(self, car: _Car, run: CheckRun, ahead: _Car | None) -> Red | None:
        if not await _lands(ahead):
            return None
        await self._restacked.until(lambda: not self._restacking)  # those behind go first
        run = await car.rider.confirm(run, car.candidate)
        return None if self._is_green(run) else Red(car.candidate, run)

    async def _check(self, car: _Car) -> CheckRun | None:
        """None if a car ahead left meanwhile, which makes the result worthless."""
        checking = asyncio.create_task(car.rider.verify(car.candidate, partial(self._back_in_line, car.rider)))
        try:
            either: list[asyncio.Future[Any]] = [checking, car.fate]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await cancel(checking)
        if not car.fate.done():  # else it must be stacked again
            self._back_in_line(car.rider)
        run = None if checking.cancelled() else checking.result()
        return None if car.fate.done() else run

    async def _land(self, car: _Car, run: CheckRun) -> Landed | None:
        """Move the branch. What goes wrong here is the branch's trouble and no task's, so it ends the session."""
        ledger = self._ledger
        work_refs = car.rider.work_refs
        car.rider.flag_lost_tests(run, car.candidate)
        try:
            if not await offload(self._branch.advance, car.candidate, work_refs, ledger.files.worktrees):
                ledger.apply(TipMoved(await offload(self._branch.follow, ledger.state.tip)))
                return None
            ledger.apply(TaskLanded(car.rider.task_id, car.candidate.commit))
        except Exception as error:
            raise Halt(ending_for(error)) from error
        self._cars.remove(car)
        self._precedence.release(car.rider.task_id)
        car.rider.log_merge(car.candidate)
        car.fate.set_result(True)
        await car.rider.raise_bar(run, car.candidate)
        if self._branch.could_not_sign:
            ledger.apply(Warn("Commits are not signed: signing failed, or wanted a passphrase."))
        return Landed(work_refs)

    def _is_green(self, run: CheckRun) -> bool:
        return not run.faults(self._ledger.state.checks)

    def _uncouple(self, car: _Car) -> None:
        """Take a car that has not landed off the train, and with it all behind it."""
        if car not in self._cars:
            return
        place = self._cars.index(car)
        for each in self._cars[place:]:
            each.fate.set_result(False)
        self._restacking.update(each.rider for each in self._cars[place + 1 :])
        del self._cars[place:]

    def _back_in_line(self, rider: Landing) -> None:
        self._restacking.discard(rider)
        self._restacked.fire()


async def _lands(car: _Car | None) -> bool:
    return await asyncio.shield(car.fate) if car else True
