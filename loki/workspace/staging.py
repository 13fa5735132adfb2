"""Shows a worktree as a commit hook expects it, and takes what the hook has rewritten."""

from loki.repository import trees
from loki.repository.branch import Work
from loki.workspace.untracked import GITIGNORE
from loki.workspace.worktree import Worktree


def stage(worktree: Worktree, head: str) -> None:
    """Make the files that are checked out the staged changes on `head`."""
    worktree.own.make(head, worktree.index.file)


def with_rewrites(worktree: Worktree, staged: Work) -> str:
    """Return the staged tree with what a hook has done to its changed files, and with what the hook has staged."""
    paths = set(trees.differing(worktree.git, staged.base, staged.tree))
    if hooks_index := worktree.own.changed_index():
        git = worktree.index.lenient_git(hooks_index)
        paths.update(git.paths("diff-index", "--cached", "-z", "--name-only", staged.tree))
    touched = paths.intersection(worktree.capturer.changes(GITIGNORE))
    if not touched:
        return staged.tree
    tree, refusal = worktree.index.store(sorted(touched))
    return staged.tree if refusal.paths else tree
