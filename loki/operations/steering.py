"""Gets a request carried out: by the session's supervisor or, if there is none, right here under its lock."""

import time
from typing import Any

from loki.contract.errors import conflict
from loki.contract.requests import Steering
from loki.store import channel, lock
from loki.store.home import SessionFiles

_PATIENCE = 60


def send(files: SessionFiles, request: Steering) -> Any:
    """The reply, as a model or as the JSON of one."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        reply = channel.ask(files.socket, request)
        if reply is None and not lock.is_held(files.lock):
            reply = _carry_out(files, request)
        if reply is not None:
            return reply
        time.sleep(0.01)  # a supervisor is starting or ending, or another command has the lock
    raise conflict(f"Session {files.id} is locked, and its supervisor does not answer.", "See `loki status`.")


def _carry_out(files: SessionFiles, request: Steering) -> Any:
    from loki.sessions.writing import taken_over  # a request to a live session need not load the rules

    with taken_over(files) as ledger:
        return ledger and ledger.steer(request)
