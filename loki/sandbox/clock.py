"""Time that stands still while the session is paused."""

import asyncio
import time
from collections.abc import Callable
from typing import Any


class Clock:
    def __init__(self) -> None:
        self.ticking = asyncio.Event()
        self.ticking.set()
        self._time_paused = 0.0
        self._paused_at = 0.0

    def now(self) -> float:
        moment = time.monotonic() if self.ticking.is_set() else self._paused_at
        return moment - self._time_paused

    def pause(self) -> None:
        if self.ticking.is_set():
            self._paused_at = time.monotonic()
            self.ticking.clear()

    def resume(self) -> None:
        if not self.ticking.is_set():
            self._time_paused += time.monotonic() - self._paused_at
            self.ticking.set()

    async def until(self, future: asyncio.Future[Any], deadline: Callable[[], float]) -> bool:
        """Wait for `future`. Returns False if the deadline, which may move meanwhile, comes first."""
        while not future.done():
            await self.ticking.wait()
            left = deadline() - self.now()
            if left <= 0:
                return False
            await asyncio.wait([future], timeout=left)
        return True

    async def sleep(self, seconds: float) -> None:
        end = self.now() + seconds
        await self.until(asyncio.Future(), lambda: end)
