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
from functools import partial

from loki.contract.errors import invalid
from loki.contract.events import Event
from loki.contract.http import EventsRequest
from loki.contract.text import one_line
from loki.operations import follow
from loki.store.events import last_id
from loki.store.home import RepoSessions, SessionFiles

NAMED = 4
"""How many sessions a place names at most."""
_SPELLING = re.compile(r"[0-9]{1,18}((\.[0-9a-f]{1,32}-[0-9]{1,18}){0,16}|\.)")
_EPOCH = datetime.fromtimestamp(0, UTC)


class Cursor:
    """Hands out each event that a request asks for once."""

    def __init__(self, sessions: RepoSessions, request: EventsRequest, last_event_id: str) -> None:
        """`request.session_id` must be a whole id. `last_event_id`, unless empty, overrules `after` and `tail`."""
        if last_event_id and not _SPELLING.fullmatch(last_event_id):
            raise invalid(
                f"`{one_line(last_event_id, 60)}` is not an id of this stream.",
                "Send the last `id:` that you got as `Last-Event-ID`.",
            )
        self._sessions = sessions
        self._request = request
        self._time = 0
        """The time, in microseconds, up to which the sessions that are not named have been read."""
        self._named: dict[str, int] = {}
        """The positions that the place spells out, the least recently read first."""
        if "." in last_event_id:
            self._begin_at_place(last_event_id)
        else:
            self._begin_in_one_session(last_event_id)
        self._positions = dict(self._named)
        """The last event read of each session that has been looked at."""

    def place(self) -> str:
        """Spell the reader's place as an SSE id."""
        if self._request.session_id:
            return str(self._position(self._request.session_id))
        positions = [f"{session_id}-{event_id}" for session_id, event_id in self._named.items()]
        return f"{self._time}." + ".".join(positions)

    def advance(self, session_ids: Collection[str]) -> Iterator[tuple[str, Event]]:
        """Yield the wanted events that are new in these sessions, in order of time, each with the place after it."""
        only = self._request.session_id
        unread = [self._unread(session_id) for session_id in session_ids if only in (None, session_id)]
        for session_id, event in heapq.merge(*unread, key=lambda pair: pair[1].timestamp):
            self._mark_read(session_id, event.id)
            if self._is_wanted(event):
                yield self.place(), event

    def _begin_at_place(self, place: str) -> None:
        time, *positions = place.removesuffix(".").split(".")
        self._time = int(time)
        for position in positions:
            session_id, event_id = position.split("-")
            self._named[session_id] = int(event_id)

    def _begin_in_one_session(self, last_event_id: str) -> None:
        """Begin in the requested session, or else in the latest."""
        session_id = self._request.session_id
        if not session_id:
            known = self._sessions.sessions()
            if not known:
                return
            session_id = known[0].id
        end = last_id(self._files(session_id).events)
        self._time = self._time_of(session_id, end)
        if last_event_id:
            self._named[session_id] = int(last_event_id)
        elif self._request.tail is None:
            self._named[session_id] = self._request.after
        else:
            self._named[session_id] = max(self._request.after, end - self._request.tail)

    def _mark_read(self, session_id: str, event_id: int) -> None:
        self._positions[session_id] = event_id
        self._named.pop(session_id, None)  # so that it moves to the end
        self._named[session_id] = event_id
        if len(self._named) > NAMED:
            oldest = next(iter(self._named))
            read_until = self._time_of(oldest, self._named.pop(oldest))
            self._time = max(self._time, read_until)

    def _is_wanted(self, event: Event) -> bool:
        types = self._request.types
        noun = event.type.partition(":")[0]
        return not types or event.type in types or noun in types

    def _unread(self, session_id: str) -> Iterator[tuple[str, Event]]:
        for event in self._events_after(session_id, self._position(session_id)):
            yield session_id, event

    def _position(self, session_id: str) -> int:
        """The last event read of a session. If the place does not name the session, it is found by its time."""
        if session_id not in self._positions:
            position = last_id(self._files(session_id).events)
            if self._time_of(session_id, position) > self._time:
                position = bisect_right(range(1, position), self._time, key=partial(self._time_of, session_id))
            self._positions[session_id] = position
        return self._positions[session_id]

    def _time_of(self, session_id: str, event_id: int) -> int:
        """An event's time in microseconds, or 0 if there is no such event."""
        if event_id == 0:
            return 0
        event = next(self._events_after(session_id, event_id - 1), None)
        if event is None:
            return 0
        return (event.timestamp - _EPOCH) // timedelta(microseconds=1)

    def _events_after(self, session_id: str, event_id: int) -> Iterator[Event]:
        events = follow.events(self._files(session_id), follow=False, types=(), after=event_id, tail=None)
        return (event for event in events if event.id > event_id)  # a damaged line can make them begin too early

    def _files(self, session_id: str) -> SessionFiles:
        return SessionFiles(self._sessions.folder / session_id)
