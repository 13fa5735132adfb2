"""The Unix socket to a live supervisor: one JSON line there, one back.

A request is `{"version": 1, "request": "SkipRequest", "params": {...}}`, where `request` names a type in
`contract.requests`. The answer is `{"result": ...}` or `{"error": [code, cause, next step]}`.
"""

import json
import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from loki.contract import requests
from loki.contract.base import Input
from loki.contract.errors import ErrorCode, LokiError, conflict, invalid
from loki.contract.requests import ProcessesRequest, Steering, StopRequest
from loki.contract.text import one_line
from loki.contract.validation import explain

VERSION = 1
_LONGEST_ADDRESS = 100  # the kernel's limit is 104 or 108 bytes
_HAS_PROC = sys.platform == "linux"
_RESTART = "If Loki was upgraded during this run, `loki stop` and `loki resume` go on with the new version."

Request = Steering | ProcessesRequest


class Envelope(Input):
    version: int
    request: str
    params: dict[str, Any]


@contextmanager
def address(path: Path) -> Iterator[str]:
    """A name for the socket that is short enough for the kernel."""
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield str(path)
    elif _HAS_PROC:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            yield f"/proc/self/fd/{folder}/{path.name}"
        finally:
            os.close(folder)
    else:
        with tempfile.TemporaryDirectory() as short:
            os.symlink(path.parent, f"{short}/run")
            yield f"{short}/run/{path.name}"


def connect(path: Path) -> socket.socket | None:
    """None if no supervisor listens there."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        with address(path) as name:
            connection.connect(name)
    except FileNotFoundError, ConnectionError:
        connection.close()
        return None
    return connection


def ask(path: Path, request: Request) -> Any:
    """The supervisor's answer, or None if there is no supervisor or it went before answering."""
    connection = connect(path)
    if not connection:
        return None
    # Defaults are left out, so that an older supervisor refuses a new field only if it is used.
    params = request.model_dump(mode="json", exclude_defaults=True)
    message = {"version": VERSION, "request": type(request).__name__, "params": params}
    try:
        with connection, connection.makefile("rb") as replies:
            connection.sendall(json.dumps(message).encode() + b"\n")
            return decode_reply(replies.readline())
    except ConnectionError:
        return None


def decode_request(line: bytes) -> Request:
    """Raises `LokiError` for anything but a valid request. A stop is understood whatever its version."""
    try:
        envelope = Envelope.model_validate_json(line)
    except ValidationError as error:
        raise invalid(f"The supervisor cannot read this request: {explain(error, Envelope)}.", _RESTART) from None
    if envelope.request == StopRequest.__name__:
        return StopRequest()
    if envelope.version != VERSION:
        raise conflict(f"The supervisor takes requests of version {VERSION}, not {envelope.version}.", _RESTART)
    kind = getattr(requests, envelope.request, None)
    if not (isinstance(kind, type) and issubclass(kind, Steering | ProcessesRequest)):
        raise invalid(f"The supervisor knows no request `{one_line(envelope.request, 60)}`.", _RESTART)
    try:
        return kind.model_validate(envelope.params)
    except ValidationError as error:
        raise invalid(f"The supervisor refuses this request: {explain(error, kind)}.", _RESTART) from None


def encode_reply(reply: Any) -> bytes:
    if isinstance(reply, LokiError):
        return to_json({"error": [reply.code, reply.cause, reply.next_step]}) + b"\n"
    return to_json({"result": reply}) + b"\n"


def decode_reply(line: bytes) -> Any:
    """None if the line was cut short."""
    if not line.endswith(b"\n"):
        return None
    reply = json.loads(line)
    if "error" in reply:
        code, cause, next_step = reply["error"]
        raise LokiError(ErrorCode(code), cause, next_step)
    return reply["result"]
