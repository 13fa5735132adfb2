"""One reusable worktree. Loki has an index of its own here, so nothing an agent does with git matters."""

import os
import shutil
from pathlib import Path

from loki.files import open_up, remove
from loki.repository.branch import Branch, Work
from loki.repository.git import Git, GitError
from loki.workspace import artifacts, setup_gitdir, submodules
from loki.workspace.record import Record
from loki.workspace.untracked import EXCLUDES, Untracked

_CONFIG = (
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "checkout.workers=0",
)


class Worktree:
    def __init__(self, folder: Path, branch: Branch, record: Record, empty: bool = False) -> None:
        self.folder, self.record, self._branch = folder, record, branch
        self.name = folder.name
        self.path = files_in(folder, branch)
        self.private = folder / "env"
        """Writable for its processes, and kept as long as the worktree."""
        self.git_dir = Path(record.git_dir)
        self._index = self.git_dir / "loki-index"
        self._untracked = Untracked(self.path, record)
        self._swept = empty
        """Whether it is known to hold no stray files."""
        self.ignored: list[str] = []
        """What was set aside, or dropped to be made anew, when an agent's work was last taken back."""
        # The user's settings describe the checkout's file system, which may not be this one.
        self._config = [*_CONFIG, f"core.fileMode={not (folder / 'worktree.json').stat().st_mode & 0o100}"]
        self.git = self._git(self.git_dir, self._index)
        self._checkouts = self._git(self.git_dir, self._index)

    def _git(self, git_dir: Path, index: Path) -> Git:
        places = {"GIT_DIR": git_dir, "GIT_WORK_TREE": self.path, "GIT_INDEX_FILE": index}
        return Git(self.path, *self._config, env={name: str(path) for name, path in places.items()})

    @property
    def intact(self) -> bool:
        return self.path.is_dir() and self._index.exists() and (self.git_dir / "HEAD").exists()

    def checkout(self, commit: str) -> None:
        """Make the files exactly `commit`, plus installed dependencies and what `copy` and `setup` left."""
        assert not self.record.lease, "unsaved work would be lost"
        self._mend()
        try:
            self._check_out(commit)
        except (GitError, PermissionError):  # an agent or a check has taken away permissions
            if self._checkouts.abandoned:
                raise
            open_up(self.path)
            self._check_out(commit)
        self._swept = False
        submodules.check_out(self.git, self.path, self._branch.repo.root)
        self._share_index()

    def _check_out(self, commit: str) -> None:
        self._checkouts("checkout", "-q", "--force", "--detach", commit, "--")
        for stray in [] if self._swept else self._untracked.strays(self.git):
            remove(self.path / stray)

    def undo_edits(self, commit: str) -> None:
        """Restore the tracked files, and keep what has been built."""
        self._checkouts("read-tree", "--reset", "-u", commit)

    def abandon_checkouts(self) -> None:
        """The run is ending. A checkout, which may wait for a download, holds no work and can be repeated."""
        self._checkouts.abandon()

    def begin_turn(self, ref: str, base: str, work: Work | None) -> None:
        """Hand the files that are shown to an agent, with its earlier work as uncommitted changes."""
        if work:
            self.git("reset", "-q", base, "--")
            self._share_index()
        self.record.lease, self.record.as_lent = (ref, base), self._untracked.fingerprints()
        self.record.save(self.folder)
        self._untracked.bring_back(self.aside(ref))

    def snapshot(self) -> tuple[Work, dict[str, bool]]:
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
        if changes and not any(changes.values()) and work.tree == git.tree_of(base):
            changes = {}  # only line ends, which git normalises
        edited = self._untracked.drop_edited()
        self.ignored, self._swept = [*edited, *self._untracked.set_aside(git, self.aside(ref))], True
        self.record.lease = None
        self.record.save(self.folder)
        return work, changes

    def aside(self, ref: str) -> Path:
        """Where a task's ignored files wait between its turns, whichever worktree those are in."""
        return self.folder.parent.with_name("ignored") / ref.rpartition("/")[2]

    def with_locks(self, work: Work, changed: list[str]) -> Work:
        """Add the lock files that setup has just written for the changed manifests."""
        locks = sorted({lock for path in changed for lock in artifacts.locks_for(path)})
        found = locks and self.git.paths("ls-files", "-z", "-m", "-o", "--exclude-standard", "--", *locks)
        return self._commit(self.git, found, work.base) if found else work

    def provide(self, patterns: list[str]) -> None:
        self._untracked.copy_in(self._branch.repo.root, patterns, lambda: self.record.save(self.folder))

    def needs_setup(self, command: str, commit: str) -> bool:
        if not self.record.setup or self.record.setup[0] != command or not self._untracked.as_setup_left_them():
            return True
        code, changed, _ = self.git.run("diff-tree", "-r", "-z", "--name-only", self.record.setup[1], commit)
        return code != 0 or any(artifacts.affects_setup(path, command) for path in changed.split("\0") if path)

    def begin_setup(self, commit: str) -> None:
        """One that is cut short may have removed what the last one installed."""
        self.record.setup = None
        self.record.save(self.folder)
        self._point_at(
            setup_gitdir.prepare(self.private / "git", self._branch.repo.git_dir, self.path, commit, self._index)
        )

    def end_setup(self, command: str, commit: str, passed: bool) -> None:
        self._mend()
        self._untracked.adopt_all(self.git)
        self.record.setup = (command, commit) if passed else None
        self.record.save(self.folder)

    def _commit(self, git: Git, paths: list[str], base: str) -> Work:
        if paths:
            git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin="\0".join(paths) + "\0")
        return self._branch.wrap(git("write-tree"), base)

    def _changes(self, git: Git) -> dict[str, bool]:
        listed = git.paths("ls-files", "-z", "-t", "-m", "-o", *EXCLUDES)
        new = self._untracked.landable([entry[2:] for entry in listed if entry[0] == "?"])
        if nested := [path for path in new if path.endswith("/")]:
            for folder in nested:  # a repository made inside the worktree lands as its files
                remove(self.path / folder / ".git")
            return self._changes(git)
        # A submodule's new commit would exist only here.
        changed = [
            entry[2:] for entry in listed if entry[0] != "?" and not os.path.exists(self.path / entry[2:] / ".git")
        ]
        # A file below a folder that has become a link goes away with it; git refuses to be told so.
        replaced = tuple(f"{path}/" for path in new) if changed else ()
        return {path: False for path in changed if not path.startswith(replaced)} | dict.fromkeys(new, True)

    def _mend(self) -> None:
        """No process is left here, so a lock is stale. The `.git` file may have been replaced."""
        for name in ("loki-index.lock", "index.lock", "HEAD.lock"):
            (self.git_dir / name).unlink(missing_ok=True)
        self._point_at(self.git_dir)

    def _point_at(self, git_dir: Path) -> None:
        link, text = self.path / ".git", b"gitdir: " + os.fsencode(git_dir) + b"\n"
        if not link.is_file() or link.read_bytes() != text:
            remove(link)
            link.write_bytes(text)

    def _share_index(self) -> None:
        """A copy, for the git commands of agents and checks."""
        (self.git_dir / "index").unlink(missing_ok=True)
        shutil.copy2(self._index, self.git_dir / "index")


def files_in(folder: Path, branch: Branch) -> Path:
    """Named like the checkout, since some tools take the project's name from its folder."""
    return folder / "files" / (branch.repo.git_dir.parent.name or "project")
