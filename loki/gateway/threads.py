"""Blocking calls, off the event loop."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from threading import Thread
from typing import Any


def in_thread[**P, T](call: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
    """Run a call in a daemon thread of its own.

    `asyncio.to_thread` does not serve: calls that wait for an agent would fill its pool, and keep the process alive.
    """
    future: Future[T] = Future()

    def run() -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            future.set_result(call(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)


class SharedCalls:
    """Callers who ask for the same key while its call runs share that call and its thread."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, asyncio.Future[Any]] = {}

    async def run[T](self, key: Hashable, call: Callable[[], T]) -> T:
        # Awaiting a finished future does not yield, so a caller that asks in a loop would starve the event loop.
        if key not in self._latest or self._latest[key].done():
            self._latest[key] = in_thread(call)
        result: T = await asyncio.shield(self._latest[key])
        return result
