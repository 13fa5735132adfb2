"""Waiting, without polling, for a condition or for a blocking call."""

import asyncio
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from loki.process.family import undisturbed

P = ParamSpec("P")
T = TypeVar("T")


class Signal:
    def __init__(self) -> None:
        self._event = asyncio.Event()

    def fire(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    async def wait(self) -> None:
        await self._event.wait()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self.wait()


async def offload(call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run git work in a thread. It is never left half done: a cancellation waits for it."""
    return await undisturbed(asyncio.to_thread(call, *args, **kwargs))


async def cancel(*tasks: "asyncio.Future[T]") -> None:
    """Cancel them and wait until each has cleared up."""
    if unfinished := [task for task in tasks if task.cancel()]:
        await undisturbed(asyncio.gather(*unfinished, return_exceptions=True))
