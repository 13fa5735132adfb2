"""Gets a command carried out: by the session's supervisor or, if there is none, right here under its lock."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from loki.contract.errors import conflict
from loki.store import channel, lock, state
from loki.store.home import SessionFiles

if TYPE_CHECKING:
    from loki.engine.records.ledger import Ledger

_PATIENCE = 60


def send(files: SessionFiles, operation: str, arguments: dict[str, Any]) -> Any:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        if (reply := channel.ask(files.socket, operation, arguments)) is not None:
            return reply
        with taken_over(files) as ledger:
            if ledger:
                from loki.engine.records.board import Board
                from loki.engine.records.commands import Commands

                return Commands(ledger, Board(ledger)).apply(operation, arguments)
        time.sleep(0.01)  # a supervisor is starting or ending, or another command has the lock
    raise conflict(f"Session {files.id} is locked, and its supervisor does not answer.", "See `loki status`.")


@contextmanager
def taken_over(files: SessionFiles) -> Iterator["Ledger | None"]:
    """The records of a session that has no supervisor, saved afterwards. None if its lock is held."""
    if not (held := lock.acquire(files.lock)):
        yield None
        return
    with held:
        try:
            ledger = reopen(files)
            yield ledger
            ledger.save()
        except OSError as error:
            from loki.store.failures import as_user_error

            raise as_user_error(error) from error


def reopen(files: SessionFiles) -> "Ledger":
    """For the holder of the lock. If the last supervisor died, whatever it left running is ended first."""
    from loki.engine.records.ledger import Ledger
    from loki.operations import observe

    stored = state.load(files.state)
    if died := not stored.session.status.ended:
        from loki.sandbox import owner

        owner.end_now(f"{stored.run}:")
        observe.mark_dead(files, stored)
    ledger = Ledger(files, stored)
    if died:
        ledger.emit("session:failed", stored.session.reason or "", status=stored.session.status)
    return ledger
