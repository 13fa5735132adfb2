"""Reads an agent's work so far into a commit, without disturbing the agent."""

import shutil

from loki.repository.branch import Work
from loki.workspace.index import Index, file_settings
from loki.workspace.record import FILE
from loki.workspace.untracked import GITIGNORE, NEVER_LAND, Untracked
from loki.workspace.worktree import Worktree


def glimpse(worktree: Worktree, last_seen: Work | None) -> Work | None:
    """Return the leased files as they are now, unless they are still as `last_seen` or as the base. This blocks."""
    assert worktree.record.lease
    _ref, base = worktree.record.lease
    file = worktree.folder / "index-of-glimpse"
    shutil.copy2(worktree.index.file, file)
    index = Index(file, worktree.path, worktree.branch.repo.git_dir, file_settings(worktree.folder / FILE))
    changed, untracked = index.differences([GITIGNORE, *NEVER_LAND])
    new = Untracked(worktree.path, worktree.record).landable([*untracked, *worktree.record.forced])
    files = [path for path in (*changed, *new) if not (worktree.path / path / ".git").exists()]
    tree, _refusal = index.store(files)
    if tree == (last_seen.tree if last_seen else worktree.git.tree_of(base)):
        return None
    return worktree.branch.wrap(tree, base)
