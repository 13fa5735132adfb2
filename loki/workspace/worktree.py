"""One reusable worktree. Loki has an index of its own here, so nothing an agent does with git matters."""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath

from loki.files import open_up, remove, write_atomically
from loki.workspace import artifacts, submodules
from loki.workspace.branch import Branch, Work
from loki.workspace.git import Git, GitError

_CONFIG = (
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "checkout.workers=0",
)
_NEVER = [f"--exclude={pattern}" for pattern in (*artifacts.INSTALLED, *artifacts.THROWAWAY)]


@dataclass
class Record:
    """`worktree.json`, beside the files: what a later run must know about them. Paths need not be UTF-8."""

    git_dir: str
    version: int = 1
    lease: Sequence[str] | None = None
    """While an agent's unsaved work is here: the ref to save it to, and its base."""
    setup: Sequence[str] | None = None
    """The setup command that has passed here, and the commit it ran on."""
    provided: set[str] = field(default_factory=set)
    """What `copy` and `setup` left: kept, and never committed. A folder ends in a slash."""

    @classmethod
    def load(cls, folder: Path) -> "Record":
        record = cls(**json.loads((folder / "worktree.json").read_bytes()))
        record.provided = set(record.provided)
        return record


class Worktree:
    def __init__(self, folder: Path, branch: Branch, record: Record) -> None:
        self.folder, self.record, self._branch = folder, record, branch
        self.name = folder.name
        self.path = files_in(folder, branch)
        self.git_dir = Path(record.git_dir)
        self._index = self.git_dir / "loki-index"
        self._aside = folder / "aside"
        self._swept = False
        self.git = self._git(self.git_dir, self._index)

    def _git(self, git_dir: Path, index: Path) -> Git:
        places = {"GIT_DIR": git_dir, "GIT_WORK_TREE": self.path, "GIT_INDEX_FILE": index}
        return Git(self.path, *_CONFIG, env={name: str(path) for name, path in places.items()})

    @property
    def intact(self) -> bool:
        return self.path.is_dir() and self._index.exists() and (self.git_dir / "HEAD").exists()

    def save_record(self) -> None:
        write_atomically(self.folder / "worktree.json", json.dumps(vars(self.record), default=list).encode())

    def show(self, commit: str) -> None:
        """Make the files exactly `commit`, plus installed dependencies and what was provided."""
        assert not self.record.lease, "unsaved work would be lost"
        self._mend()
        try:
            self._check_out(commit)
        except (GitError, PermissionError):  # an agent or a check has taken away permissions
            open_up(self.path)
            self._check_out(commit)
        self._swept = False
        submodules.check_out(self.git, self.path, self._branch.repo.root)
        self._share_index()

    def _check_out(self, commit: str) -> None:
        self.git("checkout", "-q", "--force", "--detach", commit, "--")
        for stray in [] if self._swept else self._strays():
            remove(self.path / stray)

    def lend(self, ref: str, base: str, work: Work | None) -> None:
        """Hand the files that are shown to an agent, with its earlier work as uncommitted changes."""
        if work:
            self.git("reset", "-q", base, "--")
            self._share_index()
        self.record.lease = (ref, base)
        self.save_record()

    def take_back(self) -> tuple[Work, dict[str, bool]]:
        """Save the agent's work to its ref. Also returns the changed paths, each with whether it is new."""
        assert self.record.lease
        ref, base = self.record.lease
        git = self.git
        if self.intact:
            self._mend()
        else:  # git's own folder for this worktree is gone, but the files are here
            git = self._git(self._branch.repo.git_dir, self.folder / "rescue-index")
            git("read-tree", base)
        changes = self._changes(git)
        if any(os.path.isfile(file) and not os.access(file, os.R_OK) for file in map(self.path.joinpath, changes)):
            open_up(self.path)
        work = self._branch.keep(ref, self._commit(git, list(changes), base))
        self.record.lease = None
        self.save_record()
        return work, changes

    def with_locks(self, work: Work, changed: list[str]) -> Work:
        """Add the lock files that setup has just written for the changed manifests."""
        locks = sorted({lock for path in changed for lock in artifacts.locks_for(path)})
        found = locks and self.git.paths("ls-files", "-z", "-m", "-o", "--exclude-standard", "--", *locks)
        return self._commit(self.git, found, work.base) if found else work

    def provide(self, patterns: list[str]) -> None:
        """Copy ignored files from the user's checkout."""
        root = self._branch.repo.root
        for source in (found for pattern in patterns for found in root.glob(pattern.rstrip("/"))):
            relative = str(source.relative_to(root))
            target, entry = self.path / relative, relative + "/" * source.is_dir()
            ours = entry in self.record.provided
            if not source.exists() or not target.parent.resolve().is_relative_to(self.path):
                continue
            if os.path.lexists(target) and (not ours or source.is_dir()):
                continue
            self.record.provided.add(entry)
            self.save_record()
            remove(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copytree(source, target, symlinks=True) if source.is_dir() else shutil.copy2(source, target)

    def note_setup(self, command: str, tree: str, passed: bool) -> None:
        """All that is untracked now came from setup."""
        ignored = self.git.paths("ls-files", "-z", "-o", "-i", "--directory", "--exclude-standard")
        left = [*ignored, *self._untracked(self.git)]
        self.record.provided |= {path for path in left if not artifacts.named(path, artifacts.THROWAWAY)}
        self.record.setup = (command, tree) if passed else None
        self.save_record()

    def needs_setup(self, command: str, tree: str) -> bool:
        if not self.record.setup or self.record.setup[0] != command:
            return True
        code, changed, _ = self.git.run("diff-tree", "-r", "-z", "--name-only", self.record.setup[1], tree)
        return code != 0 or any(artifacts.affects_setup(path, command) for path in changed.split("\0") if path)

    def set_aside(self) -> list[str]:
        """Move away the agent's ignored files, which are no part of its commit and must not sway a check."""
        remove(self._aside)
        moved = []
        for stray in self._strays():
            path = self.path / stray
            if artifacts.named(stray, artifacts.THROWAWAY) or (stray.endswith("/") and not any(path.iterdir())):
                remove(path)
            else:
                if not os.access(path.parent, os.W_OK) or (stray.endswith("/") and not os.access(path, os.W_OK)):
                    open_up(self.path)
                os.renames(path, self._aside / stray)
                moved.append(stray)
        self._swept = True
        return moved

    def bring_back(self, strays: list[str]) -> None:
        for stray in strays:
            target = self.path / stray
            if not os.path.lexists(target) and target.parent.resolve().is_relative_to(self.path):
                os.renames(self._aside / stray, target)

    def _commit(self, git: Git, paths: list[str], base: str) -> Work:
        if paths:
            git(
                "update-index",
                "--add",
                "--remove",
                "--replace",
                "-z",
                "--stdin",
                stdin="\0".join(paths) + "\0",
            )
        return self._branch.wrap(git("write-tree"), base)

    def _changes(self, git: Git) -> dict[str, bool]:
        listed = git.paths("ls-files", "-z", "-t", "-m", "-o", "--exclude-standard", *_NEVER)
        new = self._landable([entry[2:] for entry in listed if entry[0] == "?"])
        if nested := [path for path in new if path.endswith("/")]:
            for folder in nested:  # a repository made inside the worktree lands as its files
                remove(self.path / folder / ".git")
            return self._changes(git)
        changed = [entry[2:] for entry in listed if entry[0] != "?"]
        # A file below a folder that has become a link goes away with it; git refuses to be told so.
        replaced = tuple(f"{path}/" for path in new) if changed else ()
        return {path: False for path in changed if not path.startswith(replaced)} | dict.fromkeys(new, True)

    def _untracked(self, git: Git) -> list[str]:
        return self._landable(git.paths("ls-files", "-z", "-o", "--exclude-standard", *_NEVER))

    def _landable(self, untracked: list[str]) -> list[str]:
        @cache
        def barred(folder: PurePosixPath) -> bool:
            return bool(folder.name) and (self._is_kept(f"{folder}/") or barred(folder.parent))

        provided = self.record.provided
        return [path for path in untracked if path not in provided and not barred(PurePosixPath(path).parent)]

    def _is_kept(self, path: str) -> bool:
        if path in self.record.provided or artifacts.named(path, artifacts.INSTALLED):
            return True
        return path.endswith("/") and artifacts.is_tagged(self.path / path)

    def _strays(self) -> list[str]:
        """Untracked paths, ignored ones too, that nothing asks to keep."""
        provided = self.record.provided
        holders = {f"{folder}/" for path in provided for folder in PurePosixPath(path).parents}
        found, waiting = [], self.git.paths("ls-files", "-z", "-o", "--directory")
        for path in waiting:  # grows as it goes
            inside = any(f"{folder}/" in provided for folder in PurePosixPath(path).parents)
            if artifacts.named(path, artifacts.THROWAWAY) and path not in provided:
                found.append(path)
            elif inside or self._is_kept(path):
                continue
            elif path in holders:
                entries = os.scandir(self.path / path)
                waiting += [path + each.name + "/" * each.is_dir(follow_symlinks=False) for each in entries]
            else:
                found.append(path)
        return found

    def _mend(self) -> None:
        """No process is left here, so a lock is stale. The `.git` file may have been replaced."""
        for name in ("loki-index.lock", "index.lock", "HEAD.lock"):
            (self.git_dir / name).unlink(missing_ok=True)
        if not (link := self.path / ".git").is_file():
            remove(link)
            link.write_bytes(b"gitdir: " + os.fsencode(self.git_dir) + b"\n")

    def _share_index(self) -> None:
        """A copy, for the git commands of agents and checks."""
        (self.git_dir / "index").unlink(missing_ok=True)
        shutil.copy2(self._index, self.git_dir / "index")


def files_in(folder: Path, branch: Branch) -> Path:
    """Named like the checkout, since some tools take the project's name from its folder."""
    return folder / "files" / (branch.repo.git_dir.parent.name or "project")
