"""The merge train. Each finished task is stacked on the one ahead, all are checked side by side,
and the branch moves in order. So a check costs its time once, and the branch holds no unchecked tree."""

import asyncio
from dataclasses import dataclass, field
from typing import Any, Protocol

from loki.engine.checks.checker import Checker, Trial
from loki.engine.run import Run
from loki.repository.branch import Work
from loki.waiting import Signal, cancel, offload, undisturbed


class Rider(Protocol):
    def stack(self, parent: str) -> tuple[Work, list[str]]:
        """Its candidate on top of `parent`, and the paths in conflict. Blocks."""

    async def verify(self, candidate: Work) -> Trial: ...

    async def confirm(self, trial: Trial, candidate: Work) -> Trial: ...

    def may_land(self, trial: Trial) -> bool: ...

    def work_refs(self) -> list[str]: ...

    def landed(self, candidate: Work, trial: Trial) -> None: ...


@dataclass
class Conflict:
    merged: Work
    paths: list[str]


@dataclass
class Red:
    candidate: Work
    trial: Trial


class Landed:
    pass


class HeldBack:
    """Its checks are green, but its agent has not had every note, or its own check has been replaced."""


@dataclass(eq=False)
class _Car:
    rider: Rider
    candidate: Work
    fate: "asyncio.Future[bool]" = field(default_factory=asyncio.Future)
    """True once it has landed; False once it, or a car ahead, has left the train."""


class Train:
    def __init__(self, run: Run, checker: Checker) -> None:
        self._run, self._checker = run, checker
        self._cars: list[_Car] = []
        self._coupling = asyncio.Lock()
        self._restacking: set[Rider] = set()
        self._restacked = Signal()

    async def ride(self, rider: Rider) -> Landed | HeldBack | Conflict | Red:
        """A conflict or a red check is blamed on a rider only once all that it was stacked on has landed."""
        try:
            while True:
                if end := await self._lap(rider):
                    return end
        finally:
            self._back_in_line(rider)

    async def _lap(self, rider: Rider) -> Landed | HeldBack | Conflict | Red | None:
        async with self._coupling:
            ahead = self._cars[-1] if self._cars else None
            candidate, conflicts = await offload(rider.stack, ahead.candidate.commit if ahead else self._run.state.tip)
            if ahead and ahead.fate.done() and not ahead.fate.result():
                return None
            car = _Car(rider, candidate)
            if not conflicts:
                self._cars.append(car)
        if conflicts:
            self._back_in_line(rider)
            if ahead:
                await _lands(ahead)
                candidate, conflicts = await offload(rider.stack, self._run.state.tip)
            return Conflict(candidate, conflicts) if conflicts else None
        try:
            if not (trial := await self._check(car)):
                return None
            if not self._checker.faults(trial):
                if not await _lands(ahead):
                    return None
                await self._run.clock.ticking.wait()
                async with self._run.door:
                    if not self._checker.faults(trial):  # a landing ahead may have raised the bar
                        return await undisturbed(self._land(car, trial)) if rider.may_land(trial) else HeldBack()
        finally:
            self._uncouple(car)
        if not await _lands(ahead):
            return None
        await self._restacked.until(lambda: not self._restacking)  # those behind go first
        trial = await rider.confirm(trial, candidate)
        return Red(candidate, trial) if self._checker.faults(trial) else None

    async def _check(self, car: _Car) -> Trial | None:
        """None if a car ahead left meanwhile, which makes the result worthless."""
        checking = asyncio.create_task(car.rider.verify(car.candidate))
        self._back_in_line(car.rider)
        try:
            either: list[asyncio.Future[Any]] = [checking, car.fate]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await cancel(checking)
        trial = None if checking.cancelled() else checking.result()
        return None if car.fate.done() else trial

    async def _land(self, car: _Car, trial: Trial) -> Landed | None:
        run = self._run
        if not await offload(run.branch.advance, car.candidate, car.rider.work_refs(), run.pool.folder):
            run.state.tip = await offload(run.branch.follow, run.state.tip)
            return None
        run.state.tip = car.candidate.commit
        self._cars.remove(car)
        car.fate.set_result(True)
        self._checker.tighten(trial)
        car.rider.landed(car.candidate, trial)
        return Landed()

    def _uncouple(self, car: _Car) -> None:
        if car in self._cars:
            place = self._cars.index(car)
            for each in self._cars[place:]:
                each.fate.set_result(False)
            self._restacking.update(each.rider for each in self._cars[place + 1 :])
            del self._cars[place:]

    def _back_in_line(self, rider: Rider) -> None:
        self._restacking.discard(rider)
        self._restacked.fire()


async def _lands(car: _Car | None) -> bool:
    return await asyncio.shield(car.fate) if car else True
