"""Server-sent events. Each reader reads the logs at its own pace, so a slow one holds up nobody."""

import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from sse_starlette import EventSourceResponse, ServerSentEvent

from loki.contract.events import Event
from loki.contract.http import EventsRequest
from loki.server import wire
from loki.server.cursor import Cursor
from loki.server.threads import Shared, in_thread
from loki.store.home import RepoSessions, SessionFiles

HEARTBEAT_SECONDS = 5
_POLL_SECONDS = 0.05
_POLLS_UNASKED = 40
_BATCH = 200

Sizes = dict[str, int]


class Streams:
    """One thread watches the sizes of the event logs for all readers, and none runs without a reader."""

    def __init__(self, shelf: RepoSessions) -> None:
        self._shelf, self._shared = shelf, Shared()
        self._logs: dict[str, str] = {}
        self._sizes: Sizes = {}

    async def open(self, request: EventsRequest, last_event_id: str, experimental: bool) -> EventSourceResponse:
        cursor = await in_thread(lambda: Cursor(self._shelf, request, last_event_id))
        messages = self._messages(cursor, request, experimental)
        return EventSourceResponse(messages, ping=HEARTBEAT_SECONDS, sep="\n")

    async def _messages(self, cursor: Cursor, request: EventsRequest, experimental: bool) -> AsyncIterator[bytes]:
        if request.follow and (not request.session_id or request.tail is not None):
            # Where such a stream begins depends on when it is opened, so the reader needs a place to come back to.
            yield ServerSentEvent(id=await in_thread(cursor.__str__), sep="\n").encode()
        seen: Sizes = {}
        sizes = await in_thread(self._measure)
        while True:
            events = cursor.advance([name for name, size in sizes.items() if size != seen.get(name)])
            while batch := await in_thread(partial(_batch, events, experimental)):
                yield batch
            if not request.follow:
                return
            while self._sizes == sizes:
                await self._shared.run(None, self._watch)
            seen, sizes = sizes, self._sizes

    def _watch(self) -> None:
        for _ in range(_POLLS_UNASKED):
            time.sleep(_POLL_SECONDS)
            if (sizes := self._measure()) != self._sizes:
                self._sizes = sizes
                return

    def _measure(self) -> Sizes:
        """An ended session can get events too, so all are looked at. One counts once its state can be asked for."""
        sizes = {}
        for name in os.listdir(self._shelf.folder) if self._shelf.folder.is_dir() else []:
            if name not in self._logs and (files := SessionFiles(self._shelf.folder / name)).state.exists():
                self._logs[name] = str(files.events)
            with suppress(KeyError, FileNotFoundError):
                sizes[name] = os.stat(self._logs[name]).st_size
        return sizes


def _batch(events: Iterator[tuple[str, Event]], experimental: bool) -> bytes:
    return b"".join(
        ServerSentEvent(wire.encode(event, experimental).decode(), event=event.type, id=place, sep="\n").encode()
        for place, event in islice(events, _BATCH)
    )
