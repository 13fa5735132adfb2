"""The session's branch, and the refs that keep unlanded work."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from loki.contract.errors import conflict
from loki.contract.text import one_line
from loki.files import safe_name
from loki.repository.convention import Convention
from loki.repository.git import GitError
from loki.repository.message import inert
from loki.repository.repo import Repo

_UNFINISHED = "Unfinished work"
_BY_HAND = ".by-hand-"
_TASK_TRAILER = "Loki-Task: "
_SESSION_TRAILER = "Loki-Session: "


@dataclass(frozen=True)
class Work:
    """A tree, as one commit on top of its base."""

    commit: str
    tree: str
    base: str


def holds_hand_edits(ref: str) -> bool:
    return _BY_HAND in ref


class Branch:
    def __init__(self, repo: Repo, session_id: str) -> None:
        self.repo = repo
        self.name = f"loki/{session_id}"
        self.convention = Convention()
        self.signs = False
        self.could_not_sign = False
        self.saved: dict[str, Work] = {}
        """The work that each of the session's refs keeps."""
        self._parents: dict[str, str] = {}
        """The parent of each candidate that this run has made."""
        self._session_id = session_id
        self._ref = f"refs/heads/{self.name}"
        self._work_refs = f"refs/loki/{session_id}/"
        self._session_trailer = _SESSION_TRAILER + session_id
        self._mark = repo.git_dir / "loki-branches" / session_id
        """An empty file that says that this clone has had the branch. Git keeps no trace of a deleted one."""

    def tip(self) -> str | None:
        return self.repo.git.resolve(self._ref)

    def was_deleted(self) -> bool:
        """Tell whether the branch is gone from a clone that had it. A new clone has only a remote's copy."""
        return self._mark.exists() and not self.tip()

    def point_at(self, commit: str) -> None:
        self.repo.author("update-ref", self._ref, commit)
        self._mark.parent.mkdir(exist_ok=True)
        self._mark.touch()

    def delete(self) -> None:
        self.repo.git("update-ref", "-d", self._ref)
        self._mark.unlink(missing_ok=True)

    def work_ref(self, task_id: str) -> str:
        """Return the ref for a task's work. It has no dot, so `REF.something` is free for what belongs beside it."""
        return self._work_refs + safe_name(task_id)

    def load_saved(self) -> None:
        listed = self.repo.git("for-each-ref", "--format=%(refname) %(objectname) %(tree) %(parent)", self._work_refs)
        saved = {}
        for line in listed.splitlines():
            ref, commit, tree, *parents = line.split()
            saved[ref] = Work(commit, tree, parents[0] if parents else commit)
        self.saved = saved

    def wrap(self, tree: str, base: str) -> Work:
        """Make a commit that only carries a tree, and never lands."""
        return Work(self.repo.commit(tree, [base], f"{_UNFINISHED}\n"), tree, base)

    def is_unfinished(self, commit: str) -> bool:
        """Tell whether `wrap` has made this commit."""
        return self.repo.git("log", "-1", "--format=%B", commit, "--").strip() == _UNFINISHED

    def keep(self, ref: str, work: Work) -> Work:
        self.repo.author("update-ref", ref, work.commit)
        self.saved[ref] = work
        return work

    def keep_found(self, work: Work) -> str:
        """Save files that no task can go on from in a ref of their own, and return that ref."""
        ref = f"{self._work_refs}found.{work.tree[:8]}"
        self.keep(ref, work)
        return ref

    def keep_hand_edits(self, task_id: str, work: Work) -> None:
        """Save the user's version of a task's files in a ref of its own, since the agent may overwrite it."""
        self.keep(f"{self.work_ref(task_id)}{_BY_HAND}{work.tree[:8]}", work)

    def forget(self, ref: str) -> None:
        self.repo.author("update-ref", "-d", ref)
        self.saved.pop(ref, None)

    def rebase(self, work: Work, onto: str) -> tuple[str, list[str]]:
        """Return the tree that `work` gives on top of `onto`, and the paths in conflict."""
        if work.base == onto:
            return work.tree, []
        if (
            self._was_stacked(onto, work.base)
            or self.repo.git.contains(onto, work.base)
            or self.is_unfinished(work.base)
        ):
            return self.repo.git.merge_trees(onto, work.commit)
        return self.transplant(work.commit, work.base, onto)

    def transplant(self, commit: str, base: str, onto: str) -> tuple[str, list[str]]:
        """Like `rebase`, but only what `commit` changes since `base` is taken, whatever history `onto` has."""
        stand_in = self.wrap(f"{onto}^{{tree}}", base)  # `merge-tree` takes no `--merge-base` before git 2.40
        return self.repo.git.merge_trees(stand_in.commit, commit)

    def combine(self, first: Work, second: Work | None, onto: str) -> tuple[Work, list[str]]:
        """Return both as one piece of work on top of `onto`, and the paths in conflict."""
        tree, conflicts = self.rebase(first, onto)
        if second:
            tree, further = self.rebase(second, self.wrap(tree, onto).commit)
            conflicts += further
        return self.wrap(tree, onto), conflicts

    def message(self, title: str, body: str, task_ids: list[str], subject: str | None = None) -> str:
        """Word the message for the work of these tasks. A `subject` takes the place of its first line."""
        names = {"task": ", ".join(task_ids), "session": self._session_id}
        message = self.convention.message(one_line(title, 100), body, self.trailers(task_ids), names)
        return inert(one_line(subject, 100)) + message[message.index("\n") :] if subject else message

    def with_trailers(self, message: str, task_ids: list[str]) -> str:
        """Return a message that a hook may have rewritten, with just the trailers by which `landed` knows the tasks."""
        lines = message.splitlines()
        ours = [line for line in lines if line.startswith((_TASK_TRAILER, _SESSION_TRAILER))]
        trailers = self.trailers(task_ids)
        if ours == trailers and lines[0] not in ours:
            return message
        rest = "\n".join(line for line in lines if line not in ours).strip() or ", ".join(task_ids)
        return "\n".join([rest, "", *trailers, ""])

    def candidate(self, tree: str, parent: str, message: str) -> Work:
        """Make the commit that would land."""
        commit = self.commit(tree, [parent], message)
        self._parents[commit] = parent
        return Work(commit, tree, parent)

    def trailers(self, task_ids: list[str]) -> list[str]:
        return [*(_TASK_TRAILER + task_id for task_id in task_ids), self._session_trailer]

    def commit(self, tree: str, parents: list[str], message: str, env: Mapping[str, str] | None = None) -> str:
        """Make a commit that is signed if the user's are, and if that works without them."""
        if self.signs:
            try:
                return self.repo.commit(tree, parents, message, sign=True, env=env)
            except GitError:  # nobody is there to type a passphrase
                self.signs = False
                self.could_not_sign = True
        return self.repo.commit(tree, parents, message, env=env)

    def advance(self, candidate: Work, work_refs: list[str], ours: Path) -> bool:
        """Move the branch and drop the work refs, all or nothing. Return False if someone else has moved the branch."""
        self.require_unused(ours)
        instructions = f"update {self._ref} {candidate.commit} {candidate.base}\n"
        for ref in work_refs:
            instructions += f"delete {ref}\n"
        try:
            self.repo.author("update-ref", "--stdin", stdin=instructions)
        except GitError:
            if self.tip() == candidate.base:
                raise
            return False
        for ref in work_refs:
            self.saved.pop(ref, None)
        return True

    def follow(self, known: str) -> str:
        """Return the tip, which someone else may have moved. They may add commits, but not take any away."""
        tip = self.tip()
        if tip and (tip == known or self.repo.git.contains(tip, known)):
            return tip
        raise conflict(f"{self.name} was rewritten or deleted during the run.", "Run `loki resume` to go on.")

    def is_merged(self, tip: str, base: str, head: str) -> bool:
        """Tell whether `head` has all of `base..tip`, by a merge, a rebase or a squash."""
        git = self.repo.git
        if git.contains(head, tip):
            return True
        if head == base:  # it has nothing new, so only work that undoes itself is in it
            return git.tree_of(tip) == git.tree_of(base)
        squashed = self.wrap(git.tree_of(tip), base)
        tree, conflicts = self.rebase(squashed, head)
        if tree == git.tree_of(head) and not conflicts:
            return True
        return any("+" not in git("cherry", head, commit, base) for commit in (tip, squashed.commit))

    def landed(self, since: str, until: str | None = None) -> dict[str, str]:
        """Return each task that is on the branch, with its commit, the latest first."""
        commits = {}
        for entry in self.repo.git.paths("log", "-z", "--format=%H%n%B", f"{since}..{until or self._ref}", "--"):
            commit, _subject, *body = entry.split("\n")
            if self._session_trailer not in body:
                continue
            for line in body:
                if line.startswith(_TASK_TRAILER):
                    commits[line.removeprefix(_TASK_TRAILER)] = commit
        return commits

    def require_unused(self, ours: Path) -> None:
        """Refuse to move a branch that the user has checked out: that would change what their checkout means."""
        heads = [self.repo.git_dir / "HEAD", *self.repo.git_dir.glob("worktrees/*/HEAD")]
        # With the reftable back end every HEAD file names `.invalid`, and only git can tell.
        if not any(_ref_named_by(head) in (self._ref, "refs/heads/.invalid") for head in heads):
            return
        place = ""
        for line in self.repo.git.paths("worktree", "list", "--porcelain", "-z"):
            if line.startswith("worktree "):
                place = line.removeprefix("worktree ")
            elif line == f"branch {self._ref}" and not Path(place).is_relative_to(ours):
                raise conflict(
                    f"{self.name} is checked out in {place}, and Loki does not move a branch under you.",
                    "Switch away from it (`git switch -`), then run `loki resume`.",
                )

    def clear_stale_locks(self) -> None:
        """Remove the locks on the session's refs. Only its supervisor writes those, and none is alive."""
        git_dir = self.repo.git_dir
        for lock in [git_dir / f"{self._ref}.lock", *(git_dir / self._work_refs).glob("*.lock")]:
            lock.unlink(missing_ok=True)

    def _was_stacked(self, commit: str, base: str) -> bool:
        """Tell, with no call to git, whether only this run's candidates lie between `base` and `commit`."""
        while commit != base and commit in self._parents:
            commit = self._parents[commit]
        return commit == base


def _ref_named_by(head: Path) -> str | None:
    try:
        return head.read_text(errors="replace").strip().removeprefix("ref: ")
    except FileNotFoundError:  # a worktree that is just being removed
        return None
