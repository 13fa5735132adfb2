"""Server-sent events. Each reader reads the logs at its own pace, so a slow one holds up nobody."""

import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from itertools import islice

from sse_starlette import EventSourceResponse, ServerSentEvent

from loki.contract.events import Event
from loki.contract.http import EventsRequest
from loki.gateway.messages import Caller
from loki.gateway.scope import Scope
from loki.gateway.threads import SharedCalls, in_thread
from loki.server.cursor import Cursor
from loki.store.home import SessionFiles

HEARTBEAT_SECONDS = 5
_POLL_SECONDS = 0.05
_POLLS_PER_WATCH = 40
"""After so many polls the watching thread ends, and starts again only if a reader is left."""
_BATCH = 200

Sizes = dict[str, int]
"""The size of each session's event log, by the session's id."""


class Streams:
    """All open streams. One thread watches the sizes of the event logs for them, and none runs without a reader."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._shared = SharedCalls()
        self._log_paths: dict[str, str] = {}
        self._sizes: Sizes = {}

    async def open(self, request: EventsRequest, last_event_id: str, caller: Caller) -> EventSourceResponse:
        request = await in_thread(self._scope.confine, request)
        cursor = await in_thread(Cursor, self._scope.sessions, request, last_event_id)
        return EventSourceResponse(self._messages(cursor, request, caller), ping=HEARTBEAT_SECONDS, sep="\n")

    async def _messages(self, cursor: Cursor, request: EventsRequest, caller: Caller) -> AsyncIterator[bytes]:
        if request.follow and (not request.session_id or request.tail is not None):
            # Where such a stream begins depends on when it is opened, so the reader needs a place to come back to.
            yield ServerSentEvent(id=await in_thread(cursor.place), sep="\n").encode()
        seen: Sizes = {}
        sizes = await in_thread(self._measure)
        while True:
            changed = [session_id for session_id, size in sizes.items() if size != seen.get(session_id)]
            events = cursor.advance(changed)
            while batch := await in_thread(_next_batch, events, caller):
                yield batch
            if not request.follow:
                return
            seen = sizes
            while self._sizes == seen:
                await self._shared.run("watch", self._watch)
            sizes = self._sizes

    def _watch(self) -> None:
        """Block until a log's size has changed, or for a while."""
        for _ in range(_POLLS_PER_WATCH):
            time.sleep(_POLL_SECONDS)
            sizes = self._measure()
            if sizes != self._sizes:
                self._sizes = sizes
                return

    def _measure(self) -> Sizes:
        """Measure every session's log, since an ended session can get events too."""
        folder = self._scope.sessions.folder
        if not folder.is_dir():
            return {}
        sizes = {}
        for name in os.listdir(folder):
            if name not in self._log_paths:
                files = SessionFiles(folder / name)
                if not files.state.exists():
                    continue  # a reader must not hear of a session whose status cannot be asked for yet
                self._log_paths[name] = str(files.events)
            with suppress(FileNotFoundError):
                sizes[name] = os.stat(self._log_paths[name]).st_size
        return sizes


def _next_batch(events: Iterator[tuple[str, Event]], caller: Caller) -> bytes:
    messages = []
    for place, event in islice(events, _BATCH):
        message = ServerSentEvent(caller.encode(event).decode(), event=event.type, id=place, sep="\n")
        messages.append(message.encode())
    return b"".join(messages)
