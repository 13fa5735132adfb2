"""Waiting, without polling, for a condition or for a blocking call."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial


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


async def undisturbed[T](work: Awaitable[T]) -> T:
    """Let `work` finish even if the caller is cancelled meanwhile; the cancellation follows it."""
    task = asyncio.ensure_future(work)
    cancelled = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        if not task.cancelled():
            task.exception()  # it counts as seen
        raise cancelled
    return task.result()


async def offload[**P, T](call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run git work in a thread. It is never left half done: a cancellation waits for it."""
    return await undisturbed(asyncio.get_running_loop().run_in_executor(None, partial(call, *args, **kwargs)))


async def cancel[T](*tasks: asyncio.Future[T]) -> None:
    """Cancel them and wait until each has cleared up."""
    if unfinished := [task for task in tasks if task.cancel()]:
        await undisturbed(asyncio.gather(*unfinished, return_exceptions=True))
