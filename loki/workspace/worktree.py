"""One reusable worktree: it shows a commit, is lent to an agent, and gives the agent's work back."""

import re
import shutil
from pathlib import Path

from loki.files import open_up, remove
from loki.repository.branch import Branch, Work
from loki.repository.git import Git, GitError
from loki.workspace import artifacts, submodules
from loki.workspace.capture import Capture, Capturer, UnstorableWork
from loki.workspace.index import Index, file_settings
from loki.workspace.own_repository import OwnRepository, Template
from loki.workspace.record import FILE, Record
from loki.workspace.untracked import GITIGNORE, Untracked


class Worktree:
    def __init__(self, folder: Path, branch: Branch, template: Template, record: Record) -> None:
        self.folder = folder
        self.name = folder.name
        self.branch = branch
        self.record = record
        self.path = _files_in(folder, branch.repo.root)
        self.private = folder / "env"
        """This folder is writable for its processes, and kept as long as the worktree."""
        settings = file_settings(folder / FILE, personal_conversions=record.version == 1)
        self.index = Index(folder / "index", self.path, branch.repo.git_dir, settings)
        self.git = self.index.git
        self.own = OwnRepository(self.path, template, settings)
        self.git_dir = self.own.folder
        self._untracked = Untracked(self.path, record)
        self.capturer = Capturer(self.path, self.index, self._untracked)
        self.ignored: list[str] = []
        """What the last snapshot has set aside, or dropped to be made anew."""
        self.stash_ref: str | None = None
        """Where the last snapshot has saved what the agent left in its stash."""
        self.left_base = False
        """Whether the last snapshot found that the agent had switched to a commit that lacks its base."""
        self._checkouts = self.index.new_git()
        self._filling = folder / "filling"
        """This file exists while a checkout is under way, or after one was cut short."""
        self._holds: str | None = None
        """The tree of the last snapshot, for as long as the files are just that."""

    @property
    def intact(self) -> bool:
        """Tell whether the last checkout has run to its end."""
        return self.path.is_dir() and self.index.file.exists() and not self._filling.exists()

    def checkout(self, commit: str) -> None:
        """Make the files exactly `commit`, plus installed dependencies and what `copy` and `setup` left."""
        self._show(commit, self._checkouts)

    def undo_edits(self, commit: str) -> None:
        """Restore the tracked files, and keep what has been built."""
        self._checkouts("read-tree", "--reset", "-u", commit)

    def abandon_checkouts(self) -> None:
        """End a checkout, which may be waiting for a download. It holds no work and can be repeated."""
        self._checkouts.abandon()

    def begin_turn(self, ref: str, base: str, work: Work | None) -> None:
        """Lend the files that are shown to an agent, with its earlier work as uncommitted changes."""
        forced = []
        if work:
            forced = self.capturer.ignored_but_staged(self.index.file)
            self.index.lenient_git()("read-tree", "--reset", base)
            self.own.make(base, self.index.file)
        self._lease(ref, base, forced=forced, parked=None)

    def park(self, ref: str, base: str) -> None:
        """Show a task's saved work, or else `base`, for a person to edit. The lease keeps their edits from harm."""
        work = self.branch.saved.get(ref) or Work(base, self.git.tree_of(base), base)
        if self._holds != work.tree:
            self._show(work.commit, self.git)
        index_of_base = Path(shutil.copy2(self.index.file, self.folder / "index-of-base"))
        self.index.lenient_git(index_of_base)("read-tree", "--reset", work.base)
        self.own.make(work.base, index_of_base)
        index_of_base.unlink()
        self._lease(ref, work.base, forced=[], parked=work.tree)

    def snapshot(self) -> tuple[Work, dict[str, bool]]:
        """Save the agent's work to its ref, and return it with the changed paths, each with whether it is new.

        Raise UnstorableWork, with all saved and the lease ended, if the work cannot land as it is.
        """
        assert self.record.lease
        ref, base = self.record.lease
        capture = self.capture()
        work = self.branch.keep(ref, self.branch.wrap(capture.tree, base))
        self.end_lease()
        self._holds = work.tree
        if capture.refusal.paths:
            raise UnstorableWork(work, ref, capture.refusal)
        only_edits = capture.changes and not any(capture.changes.values())
        if only_edits and work.tree == self.git.tree_of(base):
            return work, {}  # only line ends have changed, which git normalises
        return work, capture.changes

    def capture(self, ignore_rules: str = GITIGNORE) -> Capture:
        """Take the leased files into the index, and change no ref."""
        assert self.record.lease
        forced = list(self.record.forced)
        agents_index = self.own.changed_index()
        if agents_index:
            forced += self.capturer.ignored_but_staged(agents_index)
        return self.capturer.capture(self.record.lease[1], ignore_rules, forced)

    def end_lease(self) -> None:
        """Put away all that belongs to the task and is not in the index, once its work is saved."""
        assert self.record.lease
        ref, base = self.record.lease
        edited = self._untracked.drop_edited()
        self.ignored = [*edited, *self._untracked.set_aside(self.git, self.aside(ref))]
        self.left_base = self.own.has_left(base)
        self._save_stash(f"{ref}.stash")
        if self.own.move_history(self.aside(ref) / ".git"):
            self.own.make(base, self.index.file)
        self.record.lease = None
        self.record.parked = None
        self.record.save(self.folder)

    def aside(self, ref: str) -> Path:
        """Return where a task's ignored files and stash wait between its turns, whichever worktree those are in."""
        return self.folder.parent.with_name("ignored") / ref.rpartition("/")[2]

    def with_locks(self, work: Work, changed: list[str]) -> Work:
        """Return the work with the lock files that setup has just written for the changed manifests."""
        locks = artifacts.locks_for_any(changed)
        if not locks:
            return work
        written = self.git.paths("ls-files", "-z", "--modified", "--others", GITIGNORE, "--", *locks)
        if not written:
            return work
        tree, refusal = self.index.store(written)
        if refusal.paths:  # the checks will say whether the work can do without
            return work
        return self.branch.wrap(tree, work.base)

    def provide(self, patterns: list[str]) -> None:
        self._untracked.copy_in(self.branch.repo.root, patterns, lambda: self.record.save(self.folder))

    def holds_build_output(self) -> bool:
        given = {*self.record.provided, *self.record.made}
        for path in self.git.paths("ls-files", "-z", "--others", "--directory"):
            is_given_file = path in given and not path.endswith("/")
            is_cache = artifacts.named(path, (*artifacts.THROWAWAY, "*.egg-info", ".mypy_cache"))
            if not (is_given_file or is_cache or artifacts.is_install(self.path / path)):
                return True
        return False

    def needs_setup(self, command: str, commit: str) -> bool:
        if not self.record.setup:
            return True
        last_command, last_commit = self.record.setup
        if last_command != command or not self._untracked.as_setup_left_them():
            return True
        changed = self.git.run("diff-tree", "-r", "-z", "--name-only", last_commit, commit)
        if changed.code:
            return True
        return any(artifacts.affects_setup(path, command) for path in changed.stdout.split("\0") if path)

    def forget_setup(self) -> None:
        """Forget the last setup: one that is cut short may have removed what that had installed."""
        self.record.setup = None
        self.record.save(self.folder)

    def end_setup(self, command: str, commit: str, passed: bool) -> None:
        self._untracked.adopt_all(self.git)
        self.record.setup = (command, commit) if passed else None
        self.record.save(self.folder)

    def let_push(self) -> None:
        """Let the user's own command push from here, until the next checkout."""
        self.own.let_push()

    def _show(self, commit: str, git: Git) -> None:
        assert not self.record.lease, "unsaved work would be lost"
        self._filling.touch()
        self.path.mkdir(parents=True, exist_ok=True)
        self.index.clear_lock()
        try:
            self._show_by_changes(commit, git)
        except GitError, PermissionError:
            if git.abandoned:
                raise
            self._show_from_nothing(commit, git)
        submodules.check_out(self.git, self.path, self.branch.repo.root)
        self._filling.unlink()

    def _show_by_changes(self, commit: str, git: Git) -> None:
        was_swept = self._holds is not None
        self._holds = None
        has_no_strays = was_swept or not any(self.path.iterdir())
        result = git.run("read-tree", "--reset", "-u", commit)
        if result.code or "unable to unlink" in result.stderr:  # git only warns of a file that it cannot remove
            raise GitError("read-tree", result.stderr)
        if not has_no_strays:
            self._sweep()
        self.own.make(commit, self.index.file)

    def _show_from_nothing(self, commit: str, git: Git) -> None:
        """Check out with no trust in the index, in permissions, or in attributes that the last task has left."""
        open_up(self.path)
        self.index.rebuild(commit)
        self._sweep()
        if self.branch.is_unfinished(commit):  # it may hold the very files that a filter has refused
            git = self.index.lenient_git()
        git("read-tree", "--reset", "-u", commit)
        self.own.make(commit, self.index.file)

    def _sweep(self) -> None:
        for stray in self._untracked.strays(self.git):
            remove(self.path / stray)

    def _lease(self, ref: str, base: str, forced: list[str], parked: str | None) -> None:
        saved = self.branch.saved.get(ref)
        self._holds = None
        self.record.lease = (ref, base)
        self.record.ref_held = saved.commit if saved else ""
        self.record.forced = forced
        self.record.parked = parked
        self.record.edited_by_hand = {}
        self.record.as_lent = self._untracked.fingerprints()
        self.record.save(self.folder)
        self._untracked.bring_back(self.aside(ref))

    def _save_stash(self, ref: str) -> None:
        """Copy the newest stash entry to the user's repository, where it outlasts the worktree."""
        self.stash_ref = None
        if not self.own.has_stash():
            if ref in self.branch.saved:
                self.branch.forget(ref)
            return
        options = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        git = Git(self.branch.repo.root, "protocol.file.allow=always")
        if git.run("fetch", *options, str(self.own.folder), f"+refs/stash:{ref}").code == 0:
            self.stash_ref = ref
            self.branch.saved[ref] = Work(git("rev-parse", ref), git.tree_of(ref), git("rev-parse", f"{ref}^"))


def _files_in(folder: Path, checkout: Path) -> Path:
    """Return the folder of a worktree's files. It is named like the checkout, since tools name a project after it."""
    named_like_checkout = folder / "files" / (re.sub(r"\s+", "-", checkout.name) or "project")
    if named_like_checkout.is_dir():
        return named_like_checkout
    made_earlier = sorted(path for path in folder.glob("files/*") if path.is_dir())  # under another name
    return made_earlier[0] if made_earlier else named_like_checkout
