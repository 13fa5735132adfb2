"""File locks. The lock tells whether a session is alive, never a pid."""

import fcntl
import time
from pathlib import Path
from typing import BinaryIO

from loki.store.home import RepoSessions, owner_only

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


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    with open(path, "rb") as file:
        return not _take(file, fcntl.LOCK_SH)


def live_session(repository: RepoSessions) -> str | None:
    """The id of the repository's live session, which can only be the one that ran last."""
    return next((files.id for files in repository.sessions()[:1] if is_held(files.lock)), None)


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
