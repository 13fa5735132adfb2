"""File operations that survive a crash, and names that are safe to use."""

import os
import re
import shutil
from hashlib import sha256
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    """Write beside the file, sync, and rename: a reader or a crash finds the old content or the new."""
    beside = path.with_name(f".{path.name}.new")
    try:
        descriptor = os.open(beside, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        beside.replace(path)
    except OSError:
        if beside.is_file():
            beside.unlink()
        raise


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, read-only parts included."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        open_up(path)
        shutil.rmtree(path)


def open_up(folder: Path) -> None:
    """Let the owner read all that is in a folder, and change each folder in it."""
    folder.chmod(folder.stat().st_mode | 0o700)
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            open_up(Path(entry))
        elif entry.is_file(follow_symlinks=False) and not os.access(entry, os.R_OK):
            os.chmod(entry, entry.stat().st_mode | 0o400)


def safe_name(text: str) -> str:
    """Make a file or ref name for any task id. Ids that differ, if only in letter case, get different names."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", text):
        return text
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[:40] or "task"
    digest = sha256(text.encode()).hexdigest()[:8]
    return f"{readable}+{digest}"
