"""Puts a session's work, `base..tip`, together with another commit, `onto`. No ref and no file is touched.

Where `onto` has the base, that is a merge. Where it has not, since the base was amended, reset or never pushed, a merge
would bring those commits along, so the session's own commits are replayed.
"""

from dataclasses import dataclass

from loki.repository import trees
from loki.repository.branch import Branch, Work
from loki.repository.message import commit_message


@dataclass(frozen=True)
class Joined:
    tree: str
    """It has conflict markers where there are conflicts."""
    conflicts: list[str]
    commit: str | None
    """A descendant of `onto` with that tree, unless there are conflicts."""


@dataclass(frozen=True)
class Join:
    branch: Branch
    base: str
    onto: str

    def of(self, tip: str) -> Joined:
        git = self.branch.repo.git
        if git.contains(self.onto, tip):
            return Joined(git.tree_of(self.onto), [], self.onto)
        if self._is_a_merge() and git.contains(tip, self.onto):
            return Joined(git.tree_of(tip), [], tip)
        tree, conflicts = self._combine(tip)
        if conflicts:
            return Joined(tree, conflicts, None)
        replayed = None if self._is_a_merge() else self._replay(tip)
        if replayed and git.tree_of(replayed) == tree:
            return Joined(tree, [], replayed)
        return Joined(tree, [], self.commit(tree, tip))

    def commit(self, tree: str, tip: str, body: str = "", task_id: str | None = None) -> str:
        """Make the one commit that joins both sides with this tree: a merge, or else a squash of the session's work."""
        branch = self.branch
        task_ids = [task_id] if task_id else []
        if self._is_a_merge():
            trailers = branch.trailers(task_ids) if task_ids else []
            message = commit_message(f"Merge branch '{branch.name}'", body, trailers)
            return branch.commit(tree, [self.onto, tip], message)
        listed = branch.repo.git("log", "--reverse", "--no-merges", "--format=%s", tip, f"^{self.base}", "--")
        first, *others = listed.splitlines() or [f"Add the work of {branch.name}"]
        squashed = "\n".join(f"* {subject}" for subject in others)
        trailers = branch.trailers([*reversed(branch.landed(self.base, tip)), *task_ids])
        return branch.commit(tree, [self.onto], commit_message(first, f"{squashed}\n\n{body}", trailers))

    def staged(self, work: Work) -> Work:
        """Return the same files on a base that already has all of `onto` that merges by itself.

        An agent that resolves conflicts then answers only for its own edits, and not for what others have committed.
        """
        if self.branch.is_unfinished(work.base):
            return work
        tree, conflicts = self._combine(work.base)
        stage = self.branch.wrap(trees.with_files_of(self.branch.repo.git, work.base, conflicts, tree), work.base)
        return self.branch.wrap(work.tree, stage.commit)

    def _is_a_merge(self) -> bool:
        return self.branch.repo.git.contains(self.onto, self.base)

    def _combine(self, tip: str) -> tuple[str, list[str]]:
        if self._is_a_merge():
            return self.branch.repo.git.merge_trees(self.onto, tip)
        return self.branch.transplant(tip, self.base, self.onto)

    def _replay(self, tip: str) -> str | None:
        """Copy each commit with its author and its message. Return the last copy, or None if one does not apply."""
        branch = self.branch
        fields = "--format=%H%n%P%n%an%n%ae%n%aI%n%B"
        own = (tip, f"^{self.base}", f"^{self.onto}", "--")
        copy = self.onto
        for entry in branch.repo.git.paths("log", "-z", "--reverse", "--topo-order", "--no-merges", fields, *own):
            commit, parent, name, email, date, message = entry.split("\n", 5)
            if not parent:
                return None
            tree, conflicts = branch.transplant(commit, parent, copy)
            if conflicts:
                return None
            author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
            copy = branch.commit(tree, [copy], message, author)
        return copy
