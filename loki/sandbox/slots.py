"""Gives each live worktree a number, and ten ports, that no other on the machine has."""

import errno
import socket
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from loki.contract.errors import ErrorCode, LokiError

_PORTS_EACH = 10
_NUMBERS = range(1, 1000)
_PORT_BASE = 20_000  # all blocks end below the ports that the kernel hands out by itself
_LOCK_BASE = 19_000


@dataclass(frozen=True)
class Slot:
    number: int
    _lock: socket.socket
    """A bound UDP port is a lock that holds across users and state folders, and ends with its process."""

    @property
    def port(self) -> int:
        """The first of its ports."""
        return _first_port(self.number)

    def release(self) -> None:
        self._lock.close()


def take(preferred: Iterable[int] = (), kept: Collection[int] = (), highest: bool = False) -> Slot:
    """A preferred slot if one is free, and otherwise the lowest or highest whose ports nobody listens on.

    Those in `kept` are in use, though no process holds their locks.
    """
    for number in (*preferred, *sorted(_NUMBERS, reverse=highest)):
        if number in kept:
            continue
        lock = _bind(socket.SOCK_DGRAM, _LOCK_BASE + number)
        if lock is None:
            continue
        if _ports_are_free(number):
            return Slot(number, lock)
        lock.close()
    cause = f"All {len(_NUMBERS)} worktree slots of this machine are taken."
    next_step = "Stop another session, lower `jobs`, or delete the old deployments that `loki clean` names."
    raise LokiError(ErrorCode.OPERATION_FAILED, cause, next_step)


def _first_port(number: int) -> int:
    return _PORT_BASE + number * _PORTS_EACH


def _ports_are_free(number: int) -> bool:
    first = _first_port(number)
    for port in range(first, first + _PORTS_EACH):
        trial = _bind(socket.SOCK_STREAM, port)
        if trial is None:
            return False
        trial.close()
    return True


def _bind(kind: socket.SocketKind, port: int) -> socket.socket | None:
    """A socket that is bound to the port on loopback, or None if the port is in use."""
    bound = socket.socket(socket.AF_INET, kind)
    if kind is socket.SOCK_STREAM:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # a connection that is closing is no use of it
    try:
        bound.bind(("127.0.0.1", port))
    except OSError as error:
        bound.close()
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise
        return None
    return bound
