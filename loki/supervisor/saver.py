"""Saves the state soon after a change, in a thread. A burst shares one write, so saving takes little time."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from loki.store.ledger import Ledger
from loki.waiting import undisturbed

_SOON = 0.02
_LAZILY = 0.4
_REST_FACTOR = 30
_LONGEST_REST = 1.0


class Saver:
    def __init__(self, ledger: Ledger, on_error: Callable[[BaseException], None]) -> None:
        self._ledger = ledger
        self._on_error = on_error
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1)
        self._timer: asyncio.TimerHandle | None = None
        self._rest = 0.0
        ledger.on_change = self._schedule

    async def save_now(self) -> None:
        """Return once all that has happened so far is on disk."""
        await undisturbed(self._loop.run_in_executor(self._thread, self._save))

    def stop_scheduling(self) -> None:
        self._ledger.on_change = lambda urgent: None
        if self._timer:
            self._timer.cancel()

    def _schedule(self, urgent: bool) -> None:
        when = self._loop.time() + max(_SOON if urgent else _LAZILY, self._rest)
        if self._timer and self._timer.when() <= when:
            return
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(when, self._save_in_background)

    def _save_in_background(self) -> None:
        self._timer = None
        self._loop.run_in_executor(self._thread, self._save).add_done_callback(self._report)

    def _report(self, saving: asyncio.Future[None]) -> None:
        if error := saving.exception():
            self._on_error(error)

    def _save(self) -> None:
        began = time.thread_time()
        self._ledger.save()
        self._rest = min((time.thread_time() - began) * _REST_FACTOR, _LONGEST_REST)
