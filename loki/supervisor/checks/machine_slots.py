"""Shares the machine's check slots among all of a user's sessions.

A slot is a lock file, so it is free again the moment its holder dies. A session that may run N checks at once takes
one of the first N files: all sessions together then run no more than the most generous of them would alone.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from loki.core.commands.session import Mention
from loki.core.life import Paused
from loki.store import lock
from loki.store.home import check_slots, private
from loki.store.ledger import Ledger

_POLL_SECONDS = 0.05


@dataclass
class Company:
    seen: bool = False
    """Another slot was held at some moment while this one was."""


@dataclass
class MachineSlots:
    folder: Path
    is_frozen: Callable[[], bool]
    """A frozen session holds nothing, or it would hold up all others until it is resumed."""
    on_wait: Callable[[], object]

    @classmethod
    def of(cls, ledger: Ledger) -> MachineSlots:
        @cache
        def say_once() -> None:
            ledger.apply(Mention("Checks wait their turn: other sessions are using this machine's check slots."))

        return cls(check_slots(), lambda: ledger.state.life == Paused(frozen=True), say_once)

    @asynccontextmanager
    async def take(self, capacity: int, alone: bool) -> AsyncIterator[Company]:
        """Hold a slot or, with `alone`, all of them."""
        private(self.folder)
        company = Company()
        with ExitStack() as held:
            own = await self._wait_for_slot(capacity, alone, held)
            company.seen = own is None or any(lock.is_held(path) for path in self._slots() if path != own)
            token = os.urandom(8)
            self._last_taker.write_bytes(token)
            watcher = asyncio.create_task(self._let_go_when_frozen(held))
            try:
                yield company
            finally:
                watcher.cancel()
            company.seen = company.seen or self._last_taker.read_bytes() != token

    @property
    def _last_taker(self) -> Path:
        return self.folder / "taker"

    def _slots(self) -> list[Path]:
        return list(self.folder.glob("slot-*"))

    async def _wait_for_slot(self, capacity: int, alone: bool, held: ExitStack) -> Path | None:
        """Only the holder of the turnstile may take a slot, so a busy session cannot keep a waiting one out."""
        with ExitStack() as queueing:
            if not await self._first_free(lambda: [self.folder / "turnstile"], queueing):
                return None
            own = await self._first_free(lambda: self._allowed(capacity, alone), held)
            if own and alone:
                held.enter_context(queueing.pop_all())
            return own

    def _allowed(self, capacity: int, alone: bool) -> list[Path]:
        if alone and any(map(lock.is_held, self._slots())):
            return []
        return [self.folder / f"slot-{number}" for number in range(capacity)]

    async def _first_free(self, paths: Callable[[], list[Path]], held: ExitStack) -> Path | None:
        """Wait for one of the locks, and add it to `held`. None means that the session was frozen meanwhile."""
        while not self.is_frozen():
            for path in paths():
                if file := lock.acquire(path):
                    held.enter_context(file)
                    return path
            self.on_wait()
            await asyncio.sleep(_POLL_SECONDS)
        return None

    async def _let_go_when_frozen(self, held: ExitStack) -> None:
        while not self.is_frozen():
            await asyncio.sleep(_POLL_SECONDS * 4)
        held.close()
