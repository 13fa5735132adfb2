"""Reads events and logs, from any point and as they grow."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from functools import cache
from typing import get_args

from pydantic import TypeAdapter, ValidationError

from loki.contract.errors import invalid
from loki.contract.event_types import EventType
from loki.contract.events import Event
from loki.contract.text import one_line
from loki.core import names
from loki.operations import observe
from loki.sessions.reading import read
from loki.store import lines
from loki.store.events import offset_after
from loki.store.home import SessionFiles
from loki.store.logs import log_file

ROLE_LOGS = {"planner": names.PLANNER, "reviewer": names.REVIEWER, "checks": names.CHECKS}

_INTERVAL = 0.05


def logs(files: SessionFiles, name: str | None, follow: bool, tail: int | None) -> Iterator[str]:
    path = log_file(files.logs, None if name is None else _log_name(files, name))
    reader = lines.Reader(path, 0 if tail is None else lines.tail_offset(path, tail))
    return (line[:-1].decode(errors="replace") for line in _growing(files, reader, follow))


def events(files: SessionFiles, follow: bool, types: Collection[str], after: int, tail: int | None) -> Iterator[Event]:
    wanted = [f'"type":"{each}"'.encode() for pattern in types for each in _matching(pattern)]
    start = max(offset_after(files.events, after), 0 if tail is None else lines.tail_offset(files.events, tail))

    def parsed() -> Iterator[Event]:
        for line in _growing(files, lines.Reader(files.events, start), follow):
            if not wanted or any(map(line.__contains__, wanted)):
                try:
                    yield _adapter().validate_json(line)
                except ValidationError:  # damaged by a crash; events are only a projection
                    continue

    return parsed()


def _log_name(files: SessionFiles, given: str) -> str:
    """A task's id goes before a role of the same name."""
    state = read(files)
    if given in ROLE_LOGS and given not in state.tasks:
        return ROLE_LOGS[given]
    return state.find_task(given).id


def _growing(files: SessionFiles, reader: lines.Reader, follow: bool) -> Iterator[bytes]:
    for _ in observe.beats(files, _INTERVAL) if follow else [False]:
        yield from reader.new_lines()


def _matching(pattern: str) -> list[str]:
    known: tuple[str, ...] = get_args(EventType)
    if found := [each for each in known if pattern.removesuffix(":*") in (each, each.partition(":")[0])]:
        return found
    nearest = get_close_matches(pattern, [*known, *{each.partition(":")[0] for each in known}], n=1, cutoff=0)[0]
    raise invalid(f"There is no event type `{one_line(pattern, 40)}`.", f"Did you mean `{nearest}`?")


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)
