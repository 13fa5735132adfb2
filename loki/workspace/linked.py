"""Worktrees of format 1, which were linked to the user's repository by `git worktree add`."""

import os
import shutil
from pathlib import Path

from loki.files import remove
from loki.workspace.record import VERSION
from loki.workspace.worktree import Worktree


def take_index(worktree: Worktree) -> None:
    """Fetch Loki's index from the user's git folder, which may have been moved since."""
    registered = worktree.branch.repo.git_dir / "worktrees" / Path(worktree.record.git_dir or "").name
    if _belongs_to(registered, worktree.folder) and (registered / "loki-index").exists():
        shutil.copy2(registered / "loki-index", worktree.index.file)


def unlink(worktree: Worktree) -> None:
    """Make it a worktree of the present format, once its work is saved. Its installs stay.

    Its files were converted by the user's personal settings, so with the index gone the next checkout writes them anew.
    """
    worktree.index.file.unlink(missing_ok=True)
    unregister(worktree.branch.repo.git_dir, worktree.folder)
    worktree.record.version = VERSION
    worktree.record.git_dir = None
    worktree.record.save(worktree.folder)


def unregister(git_dir: Path, folder: Path) -> None:
    """Remove git's record of the worktree in `folder`. `git worktree prune` would drop the user's missing ones too."""
    for registered in git_dir.glob("worktrees/*"):
        if _belongs_to(registered, folder):
            remove(registered)


def _belongs_to(registered: Path, folder: Path) -> bool:
    try:
        pointer = os.fsdecode((registered / "gitdir").read_bytes().removesuffix(b"\n"))
    except OSError:
        return False
    return (registered / pointer).resolve().is_relative_to(folder.resolve())
