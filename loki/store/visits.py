"""The locks that tell who is in a session's files. A visitor's own process holds one, so it cannot outlast them."""

from pathlib import Path

from loki.contract.errors import conflict
from loki.files import safe_name
from loki.store import lock
from loki.store.home import SessionFiles, private


def task_lock(files: SessionFiles, task_id: str) -> Path:
    return private(files.folder / "visits") / f"{safe_name(task_id)}.task"


def copy_lock(files: SessionFiles, number: int) -> Path:
    """The lock of a *copy*: a worktree for trying the result, which no task ever gets."""
    return private(files.folder / "visits") / f"{number}.copy"


def copy_folder(files: SessionFiles, number: int) -> Path:
    return files.worktrees.with_name(f"{files.worktrees.name}-copy-{number}")


def copy_folders(files: SessionFiles) -> list[Path]:
    return sorted(files.worktrees.parent.glob(f"{files.worktrees.name}-copy-*"))


def host_lock(files: SessionFiles, number: int | None) -> Path:
    """Held by the process that lends a copy, or a task of an ended session, until it has cleared up."""
    return private(files.folder / "visits") / (f"{number}.host.copy" if number else "all.host.task")


def require_none(files: SessionFiles, of_copies_too: bool = False, but: Path | None = None) -> None:
    """Refuse to go on while the user is in a task's files."""
    locks = files.folder.glob("visits/*" if of_copies_too else "visits/*.task")
    if any(lock.is_held(path) for path in locks if path != but):
        raise conflict(f"A `loki shell` or `loki attach` is open in session {files.id}.", "Leave it first.")
