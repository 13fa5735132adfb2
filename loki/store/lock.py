"""File locks. The lock tells whether a session is alive, never a pid."""

import fcntl
import math
import time
from pathlib import Path
from typing import BinaryIO

from loki.store.home import RepoSessions, owner_only, private

_ROOM = 1024


def acquire(path: Path, patience: float = 0) -> BinaryIO | None:
    """The open lock file, held until it is closed; None if another process keeps it."""
    path.touch(mode=0o600)
    file = open(path, "r+b", buffering=0, opener=owner_only)  # noqa: SIM115 - the caller closes it
    deadline = time.monotonic() + patience
    while not _take(file, fcntl.LOCK_EX):
        if time.monotonic() >= deadline:
            file.close()
            return None
        time.sleep(0.005)
    return file


def turn(path: Path) -> BinaryIO:
    """Wait for a lock, for as long as it takes."""
    private(path.parent)
    held = acquire(path, math.inf)
    assert held
    return held


async def await_turn(path: Path) -> BinaryIO:
    """The same on an event loop, where the wait can be cancelled."""
    import asyncio  # it is slow to load, and only a supervisor, which has it already, comes here

    private(path.parent)
    while not (held := acquire(path)):
        await asyncio.sleep(0.02)
    return held


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    with open(path, "rb") as file:
        return not _take(file, fcntl.LOCK_SH)


def live_session(repository: RepoSessions) -> str | None:
    """The id of the latest of the repository's live sessions."""
    return next((files.id for files in repository.sessions() if is_held(files.lock)), None)


def _take(file: BinaryIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def leave_word(file: BinaryIO, text: str) -> None:
    """Overwrite the lock file in place. Once it has its size, that works on a full disk too."""
    file.seek(0)
    file.write(text.encode()[:_ROOM].ljust(_ROOM))


def last_word(path: Path) -> str:
    return path.read_bytes().decode(errors="ignore").strip() if path.exists() else ""
