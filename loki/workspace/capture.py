"""Turns the files of a worktree into a tree, whatever an agent or a person has done to them."""

import os
from dataclasses import dataclass
from pathlib import Path

from loki.contract.errors import ErrorCode, LokiError
from loki.contract.text import some
from loki.files import remove
from loki.repository.branch import Work
from loki.repository.git import GitError
from loki.workspace.index import Index, Refusal
from loki.workspace.untracked import GITIGNORE, NEVER_LAND, Untracked


class UnstorableWork(LokiError):
    """The work is saved, but git would not store some of its files as the repository's rules ask, so it cannot land."""

    def __init__(self, work: Work, ref: str, refusal: Refusal) -> None:
        self.work = work
        self.refusal = refusal
        self.what = f"{some(refusal.paths)}: {refusal.reason.rstrip('.')}"
        super().__init__(
            ErrorCode.OPERATION_FAILED,
            f"Git cannot store {self.what}.",
            f"The work is saved in {ref}. Mend the files or `.gitattributes`, then run `loki resume`.",
        )


@dataclass(frozen=True)
class Capture:
    tree: str
    changes: dict[str, bool]
    """The paths that differed from the index, each with whether it is new."""
    refusal: Refusal


class Capturer:
    def __init__(self, root: Path, index: Index, untracked: Untracked) -> None:
        self._root = root
        self._index = index
        self._untracked = untracked

    def capture(self, base: str, ignore_rules: str = GITIGNORE, forced: list[str] | None = None) -> Capture:
        """Take the files into the index. If that is lost or damaged, they are compared with `base` instead."""
        self._index.clear_lock()
        if not self._index.file.exists():
            self._index.rebuild(base)
        try:
            return self._capture(ignore_rules, forced or [])
        except GitError:
            self._index.rebuild(base)
            return self._capture(ignore_rules, forced or [])

    def changes(self, ignore_rules: str) -> dict[str, bool]:
        """Return the paths that differ from the index and may land, each with whether it is new."""
        changed, untracked = self._index.differences([ignore_rules, *NEVER_LAND])
        new = self._untracked.landable(untracked)
        repositories = [path for path in new if path.endswith("/")]
        if repositories:  # one that was made inside the worktree lands as its files
            for folder in repositories:
                remove(self._root / folder / ".git")
            return self.changes(ignore_rules)
        # A file below a folder that has become a link goes away with it, and git refuses to be told so.
        replaced = tuple(f"{path}/" for path in new)
        changes = {}
        for path in changed:
            is_submodule = os.path.exists(self._root / path / ".git")  # its new commit would exist only here
            if not is_submodule and not path.startswith(replaced):
                changes[path] = False
        return changes | dict.fromkeys(new, True)

    def ignored_but_staged(self, index: Path) -> list[str]:
        """Return the files that an index holds although git ignores them, as after `git add --force`."""
        listed = self._index.new_git(index=index).run("ls-files", "-z", "--cached", "--ignored", GITIGNORE)
        return [path for path in listed.stdout.split("\0") if path]

    def _capture(self, ignore_rules: str, forced: list[str]) -> Capture:
        changes = self.changes(ignore_rules)
        if forced:
            untracked = set(self._index.git.paths("ls-files", "-z", "--others", *NEVER_LAND))
            wanted = self._untracked.landable([path for path in forced if path in untracked])
            changes |= dict.fromkeys(wanted, True)
        tree, refusal = self._index.store(list(changes))
        return Capture(tree, changes, refusal)
