"""The files beside a worktree that say which slot it has, and whether it keeps that slot for a deployed server."""

from pathlib import Path

from loki.store.home import all_sessions
from loki.workspace.pool import DEPLOYMENT

DEPLOYED_FILE = "used"
"""It is there once the user's own commands have run in the worktree."""
_SLOT_FILE = "slot"


def recorded(folder: Path) -> int | None:
    try:
        return int((folder / _SLOT_FILE).read_text())
    except FileNotFoundError, ValueError:
        return None


def record(folder: Path, slot: int) -> None:
    if recorded(folder) != slot:
        (folder / _SLOT_FILE).write_text(str(slot))


def kept_by_deployments() -> set[int]:
    """A server outlives its session, and goes on using the ports and the database that `setup` has given it."""
    kept = set()
    for files in all_sessions():
        for mark in files.worktrees.glob(f"{DEPLOYMENT}*/{DEPLOYED_FILE}"):
            if slot := recorded(mark.parent):
                kept.add(slot)
    return kept
