"""The session's worktrees. They are reused, so a task costs what it changes and installs survive."""

import itertools
import os
import threading
from pathlib import Path

from loki.files import remove
from loki.repository.branch import Branch
from loki.workspace.record import Record
from loki.workspace.worktree import Worktree, files_in


class Pool:
    def __init__(self, folder: Path, branch: Branch) -> None:
        self.folder, self._branch = folder, branch
        self._worktrees: dict[str, Worktree] = {}
        self._taken: set[str] = set()
        self._registering = threading.Lock()  # `git worktree add` trips over another that is half made

    def recover(self) -> None:
        """Save the work that an earlier run left in any worktree, and drop those that are broken."""
        for folder in sorted(self.folder.glob("*")):
            worktree = self._open(folder)
            if worktree and worktree.record.lease and worktree.path.is_dir():
                worktree.snapshot()
            if worktree and worktree.intact:
                self._worktrees[folder.name] = worktree
            else:
                self.discard(folder.name)

    def reserve(self, wish: str | None = None) -> str:
        """The name of a free worktree. Some providers can continue a conversation only in its own folder."""
        names = itertools.chain([wish] if wish else [], map(str, itertools.count(1)))
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        return name

    def release(self, name: str) -> None:
        self._taken.remove(name)

    def get(self, name: str, commit: str) -> Worktree:
        """The worktree of that name, registered now if it is new. `show` fills it."""
        if name not in self._worktrees:
            folder = self.folder / name
            path = files_in(folder, self._branch)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            with self._registering:
                self._branch.repo.git(
                    "worktree", "add", "-q", "--force", "--detach", "--no-checkout", str(path), commit
                )
            git_dir = os.fsdecode((path / ".git").read_bytes()).removeprefix("gitdir: ").rstrip("\n")
            record = Record(git_dir=str((path / git_dir).resolve()))
            record.save(folder)
            self._worktrees[name] = Worktree(folder, self._branch, record, empty=True)
        return self._worktrees[name]

    def abandon_checkouts(self) -> None:
        for worktree in list(self._worktrees.values()):
            worktree.abandon_checkouts()

    def discard(self, name: str) -> None:
        """Unregister by hand: `git worktree prune` would also drop the user's own missing worktrees."""
        self._worktrees.pop(name, None)
        folder = self.folder / name
        remove(folder)
        with self._registering:
            for pointer in self._branch.repo.git_dir.glob("worktrees/*/gitdir"):
                target = pointer.parent / os.fsdecode(pointer.read_bytes().rstrip(b"\n"))
                if target.resolve().is_relative_to(folder):
                    remove(pointer.parent)

    def start_afresh(self) -> None:
        """Drop the workers' idle worktrees, with whatever agents have installed in them."""
        for name in [name for name in self._worktrees if name.isdigit() and name not in self._taken]:
            self.discard(name)

    def discard_all(self) -> None:
        """Unsaved work is saved first."""
        self.recover()
        for name in list(self._worktrees):
            self.discard(name)
        remove(self.folder)

    def _open(self, folder: Path) -> Worktree | None:
        try:
            return Worktree(folder, self._branch, Record.load(folder))
        except (FileNotFoundError, NotADirectoryError):  # the run ended while it was being made
            return None
