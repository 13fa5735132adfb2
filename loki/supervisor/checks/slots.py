"""Limits how many workspaces run checks at once, and lets one run alone."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from loki.supervisor.checks.load import SAMPLE_SECONDS, Load
from loki.supervisor.checks.machine_slots import MachineSlots
from loki.waiting import Signal


@dataclass(eq=False)
class Slot:
    alone: bool
    crowded: bool = False
    """Another slot, in any session, was taken at some moment while this one was."""


class Slots:
    def __init__(
        self, capacity: Callable[[], int], machine: MachineSlots | None = None, load: Load | None = None
    ) -> None:
        """With a `machine`, each slot is also one that all sessions share. With a `load`, a full machine gives none."""
        self._load = load
        self._measuring: asyncio.Task[None] | None = None
        self._machine = machine
        self.capacity = capacity
        self._waiting: list[Slot] = []
        self._taken: list[Slot] = []
        self._moved = Signal()

    @asynccontextmanager
    async def take(self, alone: bool = False) -> AsyncIterator[Slot]:
        """Slots are given in the order in which they are asked for."""
        own = Slot(alone)
        self._waiting.append(own)
        try:
            await self._moved.until(lambda: self._waiting[0] is own and self._has_room(own))
            self._taken.append(self._waiting.pop(0))
            self._moved.fire()
            if self._load and not self._measuring:
                self._measuring = asyncio.create_task(self._measure(self._load))
            if len(self._taken) > 1:
                for slot in self._taken:
                    slot.crowded = True
            if self._machine:
                async with self._machine.take(self.capacity(), alone) as company:
                    yield own
                own.crowded = own.crowded or company.seen
            else:
                yield own
        finally:
            if own in self._taken:
                self._taken.remove(own)
            else:
                self._waiting.remove(own)
            self._moved.fire()

    def _has_room(self, own: Slot) -> bool:
        if own.alone or any(slot.alone for slot in self._taken):
            return not self._taken
        if self._load and self._load.is_full(len(self._taken)):
            return False
        return len(self._taken) < self.capacity()

    async def _measure(self, load: Load) -> None:
        """Runs for as long as any check does."""
        try:
            while self._taken:
                if len(self._taken) >= load.cores:
                    await load.measure()
                self._moved.fire()
                await asyncio.sleep(SAMPLE_SECONDS)
        finally:
            self._measuring = None
