"""`events.jsonl`: a projection for people and scripts, never read to recover or to build a prompt."""

import re
from bisect import bisect_right
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from loki.contract.base import now
from loki.store import lines

VERSION = 1
_ID = re.compile(rb'\{"id":(\d+),')


class EventLog:
    def __init__(self, path: Path, session_id: str) -> None:
        lines.mend(path)
        self._path = path
        self._session_id = session_id
        self.last_id = last_id(path)

    def add(self, type: str, data: dict[str, Any]) -> bytes:
        event = {"id": self.last_id + 1, "type": type, "timestamp": now(), "sessionId": self._session_id}
        line = to_json({**event, "data": data, "version": VERSION}) + b"\n"
        lines.append(self._path, line)
        self.last_id += 1
        return line


def last_id(path: Path) -> int:
    recent = lines.Reader(path, lines.tail_offset(path, 20)).new_lines()
    return max((int(found[1]) for found in map(_ID.match, recent) if found), default=0)


def offset_after(path: Path, event_id: int) -> int:
    """Where the first event with a higher id begins, found by bisection."""
    with lines.mapped(path) as data:

        def id_at(position: int) -> int:
            found = _ID.match(data, data.rfind(b"\n", 0, position) + 1)
            return int(found[1]) if found else event_id + 1

        return bisect_right(range(data.rfind(b"\n") + 1), event_id, key=id_at)
