"""Saves what has happened to a worktree while Loki was not using it: a killed agent's work, and edits by hand."""

import os
from pathlib import Path

from loki.contract.text import some
from loki.repository.branch import Work
from loki.workspace.worktree import Worktree

# A person's editor leaves files that their own ignore rules are there to hide.
_WITH_PERSONAL_RULES = "--exclude-standard"


def mark_idle(worktree: Worktree) -> None:
    """Note the time. What changes after it cannot be the leftovers of a check."""
    _stamp(worktree).touch()


def mark_busy(worktree: Worktree) -> None:
    _stamp(worktree).unlink(missing_ok=True)


def idle_since(worktree: Worktree) -> int | None:
    """Return when Loki last put the worktree down, in nanoseconds, unless it was killed first."""
    try:
        return _stamp(worktree).stat().st_mtime_ns
    except FileNotFoundError:
        return None


def save(worktree: Worktree) -> str | None:
    """Save all that is new in the worktree, and leave its files and its lease alone. Return what to tell the user."""
    if not worktree.path.is_dir():
        return None
    if worktree.record.lease:
        return _save_leased(worktree)
    return _save_unleased(worktree)


def _save_leased(worktree: Worktree) -> str | None:
    """Save to the task's ref, so that the task goes on from these files."""
    record = worktree.record
    branch = worktree.branch
    assert record.lease
    ref, base = record.lease
    capture = worktree.capture(_WITH_PERSONAL_RULES) if record.parked else worktree.capture()
    saved = branch.saved.get(ref)
    ref_is_lost = record.ref_held and not saved  # as when the repository has been cloned again
    if capture.tree == record.parked and not ref_is_lost:
        return None
    notice = None
    if not saved or record.ref_held in (None, saved.commit) or saved.tree == capture.tree:
        record.ref_held = branch.keep(ref, branch.wrap(capture.tree, base)).commit
        if record.parked and not ref_is_lost:
            edited = worktree.git.paths("diff-tree", "-r", "-z", "--name-only", record.parked, capture.tree)
            record.edited_by_hand[ref] = sorted({*record.edited_by_hand.get(ref, []), *edited})
    else:
        notice = _keep_found(worktree, record.parked or worktree.git.tree_of(base), capture.tree)
    record.parked = capture.tree
    record.save(worktree.folder)
    return notice


def _save_unleased(worktree: Worktree) -> str | None:
    """Save to a ref of its own: no task has these files, or they may be a killed check's leftovers."""
    if not worktree.intact:
        return None
    worktree.index.clear_lock()
    changes = worktree.capturer.changes(_WITH_PERSONAL_RULES)
    since = idle_since(worktree) or 0
    if not any(_last_change(worktree.path / path) > since for path in changes):
        return None
    before = worktree.index.lenient_git()("write-tree")
    after, _refusal = worktree.index.store(list(changes))
    if after == before:
        return None
    return _keep_found(worktree, before, after)


def _keep_found(worktree: Worktree, before: str, after: str) -> str:
    """Keep the difference between two trees as one commit, and return a notice that says how to get it."""
    repo = worktree.branch.repo
    parent = repo.commit(before, [], "As Loki left the files\n")
    commit = repo.commit(after, [parent], f"Changes found in worktree {worktree.name}\n")
    ref = worktree.branch.keep_found(Work(commit, after, parent))
    paths = repo.git.paths("diff-tree", "-r", "-z", "--name-only", before, after)
    return (
        f"Worktree {worktree.name} held changes that are no task's work: {some(paths)}. "
        f"They are saved, and `git cherry-pick -n {ref}` applies them."
    )


def _last_change(path: Path) -> int:
    """Return when a file was changed or, if it is gone, the folder that held it."""
    existing = next(each for each in (path, *path.parents) if os.path.lexists(each))
    return existing.lstat().st_ctime_ns


def _stamp(worktree: Worktree) -> Path:
    return worktree.folder / "idle"
