"""Blocking calls, off the event loop."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")


def in_thread(call: Callable[[], T]) -> "asyncio.Future[T]":
    """A thread of its own. Calls that wait for an agent would fill a pool, and keep the server from exiting."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)


class Shared:
    """Those who ask for a key while its call runs share that call."""

    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Future[Any]] = {}

    async def run(self, key: Hashable, call: Callable[[], T]) -> T:
        if key not in self._running:
            self._running[key] = in_thread(call)
            self._running[key].add_done_callback(lambda _: self._running.pop(key))
        result: T = await asyncio.shield(self._running[key])
        return result
