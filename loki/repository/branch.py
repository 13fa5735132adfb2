"""The session's branch, and the refs that keep unlanded work."""

from dataclasses import dataclass
from pathlib import Path

from loki.contract.errors import conflict
from loki.files import safe_name
from loki.repository.git import GitError
from loki.repository.repo import Repo
from loki.repository.writer import Writer


@dataclass(frozen=True)
class Work:
    """A tree, as one commit on top of its base."""

    commit: str
    tree: str
    base: str


class Branch:
    def __init__(self, repo: Repo, session_id: str) -> None:
        self.repo, self._session_id = repo, session_id
        self.name = f"loki/{session_id}"
        self._ref = f"refs/heads/{self.name}"
        self._work_refs = f"refs/loki/{session_id}/"
        self._writer = Writer(repo)
        self.signs = False
        self.could_not_sign = False
        self.saved: dict[str, Work] = {}
        """The work that each ref keeps."""

    def warm_up(self) -> None:
        """Get ready for the first landing, which others may wait for."""
        self._writer.warm_up()

    def close(self) -> None:
        self._writer.close()

    def tip(self) -> str | None:
        return self.repo.git.resolve(self._ref)

    def point_at(self, commit: str) -> None:
        self.repo.author("update-ref", self._ref, commit)

    def delete(self) -> None:
        self.repo.git("update-ref", "-d", self._ref)

    def work_ref(self, task_id: str) -> str:
        return self._work_refs + safe_name(task_id)

    def load_saved(self) -> None:
        listed = self.repo.git("for-each-ref", "--format=%(refname) %(objectname) %(tree) %(parent)", self._work_refs)
        self.saved = {ref: Work(*rest[:3]) for ref, *rest in map(str.split, listed.splitlines())}

    def wrap(self, tree: str, base: str) -> Work:
        return Work(self._writer.commit(tree, base, "Unfinished work\n"), tree, base)

    def keep(self, ref: str, work: Work) -> Work:
        self._writer.move(f"update {ref} {work.commit}")
        self.saved[ref] = work
        return work

    def forget(self, ref: str) -> None:
        self._writer.move(f"delete {ref}")
        self.saved.pop(ref, None)

    def rebase(self, work: Work, onto: str) -> tuple[str, list[str]]:
        """The tree that `work` gives on top of `onto`, and the paths in conflict."""
        return (work.tree, []) if work.base == onto else self.repo.git.merge_trees(onto, work.commit)

    def combine(self, first: Work, second: Work | None, onto: str) -> tuple[Work, list[str]]:
        """Both as one piece of work on top of `onto`, and the paths in conflict."""
        tree, conflicts = self.rebase(first, onto)
        if second:
            tree, further = self.rebase(second, self.wrap(tree, onto).commit)
            conflicts += further
        return self.wrap(tree, onto), conflicts

    def candidate(self, tree: str, parent: str, title: str, body: str, task_ids: list[str]) -> Work:
        """The commit that would land. A line of `body` cannot pass for a trailer."""
        body = "\n".join(
            f"> {line}" if line.lower().lstrip().startswith(("loki-", "---")) else line for line in body.split("\n")
        )
        trailers = "".join(f"Loki-Task: {each}\n" for each in task_ids) + f"Loki-Session: {self._session_id}\n"
        message = "\n\n".join(filter(None, (title, body.strip(), trailers)))
        if self.signs:
            try:
                return Work(self.repo.commit(tree, [parent], message, sign=True), tree, parent)
            except GitError:
                self.signs, self.could_not_sign = False, True  # nobody is there to type a passphrase
        return Work(self._writer.commit(tree, parent, message), tree, parent)

    def advance(self, candidate: Work, work_refs: list[str], ours: Path) -> bool:
        """Compare and swap. False if someone else has moved the branch."""
        self.require_unused(ours)
        swap = f"update {self._ref} {candidate.commit} {candidate.base}"
        try:
            self._writer.move(swap, *(f"delete {ref}" for ref in work_refs))
        except GitError:
            if self.tip() == candidate.base:
                raise
            return False
        for ref in work_refs:
            self.saved.pop(ref, None)
        return True

    def follow(self, known: str) -> str:
        """The tip, where someone else may have moved it. Commits on top of ours are theirs to add."""
        if not (tip := self.tip()) or (tip != known and not self.repo.git.contains(tip, known)):
            raise conflict(f"{self.name} was rewritten or deleted during the run.", "Run `loki resume` to go on.")
        return tip

    def is_merged(self, tip: str, base: str, head: str) -> bool:
        """By a merge, a rebase or a squash."""
        git = self.repo.git
        if git.contains(head, tip):
            return True
        if not git.contains(head, base):
            return False
        squashed = self.wrap(git.tree_of(tip), base)
        if self.rebase(squashed, head) == (git.tree_of(head), []):
            return True
        return any("+" not in git("cherry", head, commit, base) for commit in (tip, squashed.commit))

    def landed(self, since: str) -> dict[str, str]:
        """Each task on the branch, with its commit."""
        commits = {}
        for entry in self.repo.git.paths("log", "-z", "--format=%H%n%B", f"{since}..{self._ref}", "--"):
            commit, *lines = entry.split("\n")
            if f"Loki-Session: {self._session_id}" in lines:
                for line in lines[1:]:
                    if line.startswith("Loki-Task: "):
                        commits[line.removeprefix("Loki-Task: ")] = commit
        return commits

    def require_unused(self, ours: Path) -> None:
        """Moving a branch that the user has checked out would change what their checkout means."""
        heads = [self.repo.git_dir / "HEAD", *self.repo.git_dir.glob("worktrees/*/HEAD")]
        # With the reftable back end every HEAD file holds `.invalid`, and only git can tell.
        if not any(_names(head, self._ref, "refs/heads/.invalid") for head in heads):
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
        """Only this session writes these refs, so with no supervisor alive their locks are stale."""
        git_dir = self.repo.git_dir
        for lock in [git_dir / f"{self._ref}.lock", *(git_dir / self._work_refs).glob("*.lock")]:
            lock.unlink(missing_ok=True)


def _names(head: Path, *refs: str) -> bool:
    try:
        return head.read_bytes().strip().removeprefix(b"ref: ").decode(errors="replace") in refs
    except FileNotFoundError:  # a worktree that is just being removed
        return False
