"""Moves the user's checkout forward to a commit: wholly, or not at all. Every call here blocks.

Git writes the files first, then the index, and then moves the branch, so a kill or a full disk leaves it in between.
A journal says which merge that was, and `settle` takes it back.
"""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import psutil
from pydantic import BaseModel, ValidationError

from loki.contract.errors import ErrorCode, LokiError, conflict
from loki.contract.text import one_line, some
from loki.files import write_atomically
from loki.repository.git import GitError, nul_separated
from loki.repository.repo import Repo

_PATIENCE = 60
_CLOCK_SLACK = 2  # the start of a process is known only to a second or so
_NO_FILE = ("000000", "160000")  # the modes of a path that is absent, and of a submodule


class Change(NamedTuple):
    path: str
    had_file: bool
    has_file: bool


class _Journal(BaseModel):
    version: Literal[1] = 1
    head: str
    commit: str


class Checkout:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._git = repo.git
        self._folder = Path(repo.git("rev-parse", "--absolute-git-dir"))
        self._journal = self._folder / "loki-merge.json"

    def changes(self, head: str, commit: str) -> list[Change]:
        items = self._git.paths("diff-tree", "-r", "-z", "--no-renames", head, commit, "--")
        changes = []
        for summary, path in zip(items[::2], items[1::2], strict=True):
            old_mode, new_mode, *_ = summary.removeprefix(":").split()
            changes.append(Change(path, old_mode not in _NO_FILE, new_mode not in _NO_FILE))
        return changes

    def require_no_overlap(self, head: str, commit: str) -> None:
        """Refuse if the user has uncommitted work, be it ignored, in a file that the move would write."""
        changes = self.changes(head, commit)
        edited = self._edited()
        leaving = {change.path.casefold() for change in changes if not change.has_file}  # a rename may change only case
        overlap = []
        for change in changes:
            is_new = change.has_file and not change.had_file and change.path.casefold() not in leaving
            if change.path in edited or (is_new and self._content(change.path) is not None):
                overlap.append(change.path)
        if overlap:
            raise _overlap(overlap)

    def fast_forward(self, head: str, commit: str) -> bool:
        """Return False, with nothing changed, if the checkout is no longer at `head`."""
        with self._alone():
            self._settle()
            if self._repo.head() != head:
                return False
            self.require_no_overlap(head, commit)
            self._move(head, commit)
        return True

    def settle(self) -> str | None:
        """Take back a merge that was cut short, if there is one. Return what the user should know."""
        with self._alone():
            return self._settle()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Several sessions may merge into one checkout. The lock is on its git folder, so it leaves no file there."""
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def _move(self, head: str, commit: str) -> None:
        write_atomically(self._journal, _Journal(head=head, commit=commit).model_dump_json().encode())
        try:
            self._repo.author(
                "merge", "-q", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", commit
            )
        except GitError as error:
            raise self._after_failure(error) from None
        except KeyboardInterrupt:  # git has a session of its own, and goes on
            self._settle()
            raise
        self._journal.unlink()

    def _settle(self) -> str | None:
        try:
            journal = _Journal.model_validate_json(self._journal.read_bytes())
        except FileNotFoundError, ValidationError:
            return None
        self._clear_locks(journal)
        is_unfinished = self._repo.head() == journal.head
        if is_unfinished:
            self._undo(journal)
        self._journal.unlink(missing_ok=True)
        return "An earlier merge was cut short, and has been taken back." if is_unfinished else None

    def _after_failure(self, error: GitError) -> LokiError:
        if in_the_way := re.findall(r"^\t(.+)$", error.stderr, re.MULTILINE):
            self._journal.unlink()
            return _overlap(in_the_way)
        said = one_line(error.stderr, 400).removesuffix(".") + "."
        if "index.lock': File exists" in error.stderr:  # git has not begun, and the lock is another's
            self._journal.unlink()
            return conflict(f"Nothing was merged: {said}", "Put that right and try again.")
        try:
            self._settle()
        except GitError, OSError:
            cause = f"The merge failed half way, and could not be taken back yet: {said}"
            return LokiError(ErrorCode.OPERATION_FAILED, cause, "Put that right. `loki merge` then clears it up.")
        return conflict(
            f"The merge failed, and your checkout is as it was: {said}", "Check the disk space, and try again."
        )

    def _undo(self, journal: _Journal) -> None:
        """Each of these files was clean before. One that holds something else than the merge wrote is the user's."""
        changes = self.changes(journal.head, journal.commit)
        written = {change for change in changes if self._is_written(change, journal.commit)}
        for change in written:  # first, since it needs no room and makes some
            self._delete(change.path)
        if staged := self._staged_against(journal.head) - self._staged_against(journal.commit):
            from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
            self._git("reset", "-q", *from_stdin, journal.head, stdin=nul_separated(staged))
        missing = set(self._git.paths("diff-files", "-z", "--name-only", "--diff-filter=D"))
        lost = [change.path for change in changes if change.had_file and (change.path in missing or change in written)]
        self._git("checkout-index", "--ignore-skip-worktree-bits", "-z", "--stdin", stdin=nul_separated(lost))

    def _staged_against(self, commit: str) -> set[str]:
        return set(self._git.paths("diff-index", "--cached", "-z", "--name-only", "--no-renames", commit, "--"))

    def _is_written(self, change: Change, commit: str) -> bool:
        """Tell whether a file holds the commit's version, or the beginning of it."""
        content = self._content(change.path) if change.has_file else None
        if content is None:
            return False
        wanted = os.fsencode(self._git.run("cat-file", "--filters", f"{commit}:{change.path}").stdout)
        return wanted.startswith(content)

    def _content(self, path: str) -> bytes | None:
        file = self._repo.root / path
        if file.is_symlink():
            return os.fsencode(os.readlink(file))
        return file.read_bytes() if file.is_file() else None

    def _delete(self, path: str) -> None:
        """Delete a file, and the folders that this leaves empty."""
        file = self._repo.root / path
        file.unlink()
        with suppress(OSError):
            os.removedirs(file.parent)

    def _edited(self) -> set[str]:
        entries = self._git.paths("status", "--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules=all")
        return {entry[3:] for entry in entries}

    def _clear_locks(self, journal: _Journal) -> None:
        """Wait for the merge's git, which may have outlived Loki. Then remove the locks that it has left."""
        began = self._journal.stat().st_mtime
        ref = self._git("symbolic-ref", "-q", "HEAD", ok=(0, 1)) or "HEAD"
        locks = [self._folder / f"{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD")]
        locks.append(self._repo.git_dir / f"{ref}.lock")
        deadline = time.monotonic() + _PATIENCE
        while True:
            commands = self._git_commands_since(began)
            is_merging = any(journal.commit in command for command in commands)
            may_hold_a_lock = commands and any(lock.exists() for lock in locks)
            if not (is_merging or may_hold_a_lock):
                break
            if time.monotonic() > deadline:
                raise conflict("Git is still at work in your checkout.", "Try again when it has finished.")
            time.sleep(0.05)
        for lock in locks:
            lock.unlink(missing_ok=True)

    def _git_commands_since(self, began: float) -> list[list[str]]:
        commands = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_recent_git = process.name() == "git" and process.create_time() > began - _CLOCK_SLACK
                if is_recent_git and Path(process.cwd()) == self._repo.root:
                    commands.append(process.cmdline())
        return commands


def _overlap(paths: list[str]) -> LokiError:
    return conflict(
        f"Your uncommitted changes to {some(paths)} overlap with the result; nothing was changed.",
        "Commit or move them, then run `loki merge`.",
    )
