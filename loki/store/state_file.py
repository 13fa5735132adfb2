"""`state.json`: one session, whole. Each version that a release has written can be read."""

import re
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from loki.contract.errors import ErrorCode, LokiError
from loki.core.state import State

VERSION = 2
_VERSION = re.compile(rb'\{\s*"version": ?(\d+)')


def load(path: Path) -> State:
    data = path.read_bytes()
    written = _VERSION.match(data)
    version = int(written[1]) if written else VERSION
    if version > VERSION:
        raise newer(path, version)
    try:
        if version == 1:
            from loki.store.migration import from_version_1  # only an old session pays for loading it

            return _adapter().validate_python(from_version_1(data))
        return _adapter().validate_json(data)
    except ValidationError as error:
        raise unreadable(path, error.errors()[0]["msg"]) from None
    except (ValueError, LookupError, TypeError) as error:
        raise unreadable(path, f"{type(error).__name__}: {error}") from None


def dump(state: State) -> bytes:
    return _adapter().dump_json(state)


def prepare() -> None:
    """Do now what makes the first `load` or `dump` slow. It is for a process that has to wait anyway."""
    _adapter()


def unreadable(path: Path, why: str) -> LokiError:
    return LokiError(
        ErrorCode.STATE_UNREADABLE,
        f"{path} cannot be read ({why}) and was left as it is.",
        f"Landed work is on the branch loki/{path.parent.name}; repair the file or run `loki start --new`.",
    )


def newer(path: Path, version: object) -> LokiError:
    return LokiError(ErrorCode.STATE_UNREADABLE, f"{path} has format version {version}.", "Upgrade Loki.")


@cache
def _adapter() -> TypeAdapter[State]:
    return TypeAdapter(State)
