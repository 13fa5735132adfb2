"""Reads an agent's work so far into a commit, without disturbing the agent."""

import os
import shutil
from pathlib import Path

from loki.repository.branch import Work
from loki.repository.git import nul_separated
from loki.workspace.untracked import GITIGNORE, NEVER_LAND, Untracked
from loki.workspace.worktree import Worktree

_LARGEST_FILE = 10_000_000
"""Each version of a file that is read stays in the user's repository. A larger one waits for the end of the turn."""


def glimpse(worktree: Worktree, last_seen: Work | None) -> Work | None:
    """Return the leased files as they are now, unless they are still as `last_seen` or as the base. This blocks."""
    assert worktree.record.lease
    _ref, base = worktree.record.lease
    if worktree.own.has_stash() or worktree.own.has_left(base):  # its work is not in the files just now
        return None
    git = worktree.index.new_git(index=Path(shutil.copy2(worktree.index.file, worktree.folder / "index-of-glimpse")))
    changed = git.paths("ls-files", "-z", "--modified")
    untracked = git.paths("ls-files", "-z", "--others", GITIGNORE, *NEVER_LAND)
    new = Untracked(worktree.path, worktree.record).landable([*untracked, *worktree.record.forced])
    paths = [path for path in (*changed, *new) if _can_be_taken(worktree.path / path)]
    git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_separated(paths))
    tree = git("write-tree")
    if tree == (last_seen.tree if last_seen else worktree.git.tree_of(base)):
        return None
    return worktree.branch.wrap(tree, base)


def _can_be_taken(path: Path) -> bool:
    """A deleted file can, and so can a link. A folder is a repository of its own."""
    if path.is_symlink() or not path.exists():
        return True
    return path.is_file() and os.access(path, os.R_OK) and path.stat().st_size <= _LARGEST_FILE
