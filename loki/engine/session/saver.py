"""Saves the state soon after a change. A burst shares one write, and saving takes a small share of the time."""

import asyncio
import time
from collections.abc import Callable

from loki.engine.records.ledger import Ledger

_SOON, _LAZILY = 0.02, 0.4
_REST_FACTOR = 30


class Saver:
    def __init__(self, ledger: Ledger, on_error: Callable[[BaseException], None]) -> None:
        self._ledger, self._on_error = ledger, on_error
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._rest = 0.0
        ledger.touch = lambda: self._within(_SOON)
        ledger.touch_lazily = lambda: self._within(_LAZILY)

    def close(self) -> None:
        self._ledger.touch = self._ledger.touch_lazily = lambda: None
        if self._timer:
            self._timer.cancel()

    def _within(self, delay: float) -> None:
        when = self._loop.time() + max(delay, self._rest)
        if self._timer and self._timer.when() <= when:
            return
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(when, self._save)

    def _save(self) -> None:
        self._timer, began = None, time.thread_time()
        try:
            self._ledger.save()
        except Exception as error:
            self._on_error(error)
        self._rest = min((time.thread_time() - began) * _REST_FACTOR, 1)
