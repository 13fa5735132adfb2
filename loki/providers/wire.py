"""Reads what a CLI prints as JSON, trusting none of its shape."""

import json
import re
from collections.abc import AsyncIterator, Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, cast

from loki.contract.base import now
from loki.contract.settings import seconds
from loki.sandbox.child import Child

Json = dict[str, Any]


def parse(text: str) -> Json | None:
    try:
        value = json.loads(text)
    except ValueError, RecursionError:
        return None
    return value if isinstance(value, dict) else None


async def objects(child: Child, stray: Callable[[str], None]) -> AsyncIterator[Json]:
    """Each line of stdout that is a JSON object. Any other that is not blank goes to `stray`."""
    async for line in child.lines():
        value = parse(line)
        if value is not None:
            yield value
        elif line.strip():
            stray(line)


def send(child: Child, message: Json) -> None:
    child.send(json.dumps(message) + "\n")


def pick[T](kind: type[T], value: object, *keys: str) -> T:
    """What lies under `keys`, or an empty `kind` if it is missing or of another type."""
    value = _under(value, keys)
    return value if isinstance(value, kind) else kind()


def amount(value: object, *keys: str) -> float | None:
    """The count, price or time under `keys`, if it is a plausible one."""
    value = _under(value, keys)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if 0 <= value < 1e11 else None


def count(value: object, *keys: str) -> int:
    """The whole number under `keys`, or 0."""
    return int(amount(value, *keys) or 0)


def moment(value: object, *keys: str) -> datetime | None:
    """The time under `keys`, which is given in seconds since 1970."""
    timestamp = amount(value, *keys)
    return datetime.fromtimestamp(timestamp, UTC) if timestamp else None


def strings(value: object, *keys: str) -> list[str]:
    """The strings in the list under `keys`."""
    return [each for each in pick(list, value, *keys) if isinstance(each, str)]


def _under(value: object, keys: tuple[str, ...]) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def relative(path: str, folder: Path) -> str:
    """A path as the agent would type it in that folder."""
    return path.removeprefix(f"{folder}/").removeprefix(f"{folder.resolve()}/")


def moment_after(words: str, message: str) -> datetime | None:
    """When a wait ends that an API's error gives after `words`, as in `try again in 1m30s`."""
    found = re.search(rf"{words} ((?:\d{{1,6}}(?:\.\d+)?(?:ms|s|m|h)){{1,3}})", message, re.I)
    if not found:
        return None
    return now() + timedelta(seconds=cast(float, seconds(found[1])))
