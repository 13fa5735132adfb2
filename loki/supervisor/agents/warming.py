"""Lets one agent fill the provider's prompt cache before the others ask.

A cache entry can be read only once the reply to its request has begun, so agents that start together would each pay
to write it.
"""

import asyncio
from contextlib import suppress

_WORTH_WAITING_CHARS = 12_000
_PATIENCE_SECONDS = 5


class Warming:
    def __init__(self) -> None:
        self._written: dict[int, asyncio.Event] = {}

    async def wait_for(self, shared: str, *reader: object) -> asyncio.Event:
        """Returns at once for the first to bring `shared`, who sets the event when a reply has begun.

        `reader` is what else a cache is kept by: the provider and the model.
        """
        if len(shared) < _WORTH_WAITING_CHARS:
            return asyncio.Event()
        key = hash((shared, *reader))
        if key not in self._written:
            self._written[key] = asyncio.Event()
            return self._written[key]
        written = self._written[key]
        with suppress(TimeoutError):
            await asyncio.wait_for(written.wait(), _PATIENCE_SECONDS)
        written.set()  # nobody waits twice for the same slow reply
        return written
