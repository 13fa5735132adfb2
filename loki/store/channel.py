"""The Unix socket to a live supervisor: one JSON line there, one back."""

import json
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from loki.contract.errors import ErrorCode, LokiError

_LONGEST_ADDRESS = 100  # the kernel's limit is 104 or 108 bytes


@contextmanager
def address(path: Path) -> Iterator[str]:
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS or sys.platform != "linux":
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def connect(path: Path) -> socket.socket | None:
    """None if no supervisor listens there."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        with address(path) as name:
            connection.connect(name)
    except (FileNotFoundError, ConnectionError):
        connection.close()
        return None
    return connection


def ask(path: Path, operation: str, arguments: dict[str, Any]) -> Any:
    """The supervisor's answer, or None if there is no supervisor or it went before answering."""
    if not (connection := connect(path)):
        return None
    try:
        with connection, connection.makefile("rb") as replies:
            connection.sendall(json.dumps([operation, arguments]).encode() + b"\n")
            return decode(replies.readline())
    except ConnectionError:
        return None


def encode(reply: Any) -> bytes:
    from pydantic_core import to_json

    if isinstance(reply, LokiError):
        return to_json({"error": [reply.code, reply.cause, reply.next_step]}) + b"\n"
    return to_json({"result": reply}) + b"\n"


def decode(line: bytes) -> Any:
    if not line.endswith(b"\n"):
        return None
    reply = json.loads(line)
    if "error" in reply:
        code, cause, next_step = reply["error"]
        raise LokiError(ErrorCode(code), cause, next_step)
    return reply["result"]
