"""A reader's place among a repository's events, and its spelling as an SSE id.

Event ids rise within a session only. For one session the place is that number. For all of them it is a time and a
few positions, `1798907362000000.ab12cd34-17`: the named sessions have been read up to those ids, and the others up to
that time. So an id stays short however many sessions there are, and outlives the server.
"""

import heapq
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta

from loki.contract.errors import invalid
from loki.contract.events import Event
from loki.contract.http import EventsRequest
from loki.contract.text import one_line
from loki.operations import follow
from loki.store.events import last_id
from loki.store.home import RepoSessions, SessionFiles

NAMED = 4
_SPELLING = re.compile(r"[0-9]{1,18}((\.[0-9a-f]{1,32}-[0-9]{1,18}){0,16}|\.)")
_EPOCH = datetime.fromtimestamp(0, UTC)


class Cursor:
    def __init__(self, shelf: RepoSessions, request: EventsRequest, last_event_id: str) -> None:
        """`request.session_id` is a whole id. `last_event_id`, unless empty, overrules `after` and `tail`."""
        self._shelf, self._only, self._types = shelf, request.session_id, request.types
        self._time = 0
        self._named: dict[str, int] = {}  # what the id spells out, the least recently read first
        if last_event_id and not _SPELLING.fullmatch(last_event_id):
            cause = f"`{one_line(last_event_id, 60)}` is not an id of this stream."
            raise invalid(cause, "Send the last `id:` that you got as `Last-Event-ID`.")
        if "." in last_event_id:
            time, *positions = last_event_id.removesuffix(".").split(".")
            self._time, self._named = int(time), {name: int(n) for name, n in (each.split("-") for each in positions)}
        elif name := self._only or next((files.id for files in shelf.sessions()), None):
            end = last_id(self._files(name).events)
            after = max(request.after, 0 if request.tail is None else end - request.tail)
            self._time = self._time_of(name, end)
            self._named[name] = int(last_event_id) if last_event_id else after
        self._read = dict(self._named)

    def __str__(self) -> str:
        if self._only:
            return str(self._position(self._only))
        return f"{self._time}.{'.'.join(f'{name}-{position}' for name, position in self._named.items())}"

    def advance(self, sessions: Collection[str]) -> Iterator[tuple[str, Event]]:
        """What is new in these sessions and wanted, in order of time, each with the place after it."""
        unread = [self._unread(name) for name in sessions if self._only in (None, name)]
        for name, event in heapq.merge(*unread, key=lambda each: each[1].timestamp):
            self._named.pop(name, None)
            self._named[name] = self._read[name] = event.id
            if len(self._named) > NAMED:
                oldest = next(iter(self._named))
                self._time = max(self._time, self._time_of(oldest, self._named.pop(oldest)))
            if not self._types or event.type in self._types or event.type.partition(":")[0] in self._types:
                yield str(self), event

    def _unread(self, name: str) -> Iterator[tuple[str, Event]]:
        return ((name, event) for event in self._after(name, self._position(name)))

    def _position(self, name: str) -> int:
        if name not in self._read:
            end = last_id(self._files(name).events)
            if self._time_of(name, end) > self._time:
                end = bisect_right(range(1, end), self._time, key=lambda event_id: self._time_of(name, event_id))
            self._read[name] = end
        return self._read[name]

    def _time_of(self, name: str, event_id: int) -> int:
        event = next(self._after(name, event_id - 1), None) if event_id else None
        return (event.timestamp - _EPOCH) // timedelta(microseconds=1) if event else 0

    def _after(self, name: str, event_id: int) -> Iterator[Event]:
        found = follow.events(self._files(name), False, (), event_id, None)
        return (event for event in found if event.id > event_id)  # a damaged line can make it begin too early

    def _files(self, name: str) -> SessionFiles:
        return SessionFiles(self._shelf.folder / name)
