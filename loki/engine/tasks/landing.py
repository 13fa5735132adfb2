"""One task's part in the merge train."""

from loki.contract.base import now
from loki.contract.text import clip, one_line
from loki.engine.checks.checker import Checker, Trial
from loki.engine.records.ledger import Ledger
from loki.engine.run import Run
from loki.files import remove
from loki.repository.branch import Work
from loki.store.state import TaskRecord
from loki.workspace.worktree import Worktree

_NOTES_CHARS = 1500


class Landing:
    def __init__(self, run: Run, checker: Checker, task: TaskRecord, worktree: Worktree) -> None:
        self._run, self._checker, self._task, self._worktree = run, checker, task, worktree
        self.tasks = [*run.board.carried_by(task), task] if task.progress.inherited_tree else [task]
        self.work: Work | None = None
        self._green: dict[tuple[str, ...], Trial] = {}

    @property
    def own_checks(self) -> list[str]:
        return [task.check for task in self.tasks if task.check]

    def stack(self, parent: str) -> tuple[Work, list[str]]:
        assert self.work
        branch, task = self._run.branch, self._task
        tree, conflicts = branch.rebase(self.work, parent)
        if conflicts:
            return branch.wrap(tree, parent), conflicts
        ids = [each.id for each in self.tasks]
        return branch.candidate(tree, parent, one_line(task.title, 100), _notes(task), ids), []

    async def verify(self, candidate: Work) -> Trial:
        """The same tree is not checked twice."""
        known = self._green.get((candidate.tree, *self.own_checks))
        trial = known or await self._checker.verify(self._worktree, candidate, self.own_checks, self._task)
        self._task.activity = "waiting to land"
        return self._remember(trial, candidate)

    async def confirm(self, trial: Trial, candidate: Work) -> Trial:
        if self._task.progress.lands_with_next:
            return trial  # red is what is expected
        return self._remember(await self._checker.confirm(trial, self._worktree, candidate, self._task), candidate)

    def may_land(self, trial: Trial) -> bool:
        return trial.own == self.own_checks and not self._run.ledger.undelivered(self._task.id)

    def work_refs(self) -> list[str]:
        return [self._run.branch.work_ref(task.id) for task in self.tasks]

    def landed(self, candidate: Work, trial: Trial) -> None:
        for task in self.tasks:
            complete(self._run.ledger, task, candidate.commit)
            remove(self._worktree.aside(self._run.branch.work_ref(task.id)))
        if self._run.branch.could_not_sign:
            self._run.ledger.warn("Commits are not signed: signing failed, or wanted a passphrase.")
        if len(self.tasks) > 1:
            self._run.board.rebuild()
        else:
            self._run.board.settled(self._task)

    def _remember(self, trial: Trial, candidate: Work) -> Trial:
        if not self._checker.faults(trial):
            self._green[candidate.tree, *trial.own] = trial
        return trial


def complete(ledger: Ledger, task: TaskRecord, commit: str) -> None:
    """Its commit is on the branch."""
    ledger.move(task, "land")
    task.commit = commit
    task.error = task.question = task.work_ref = None
    progress = task.progress
    progress.held = progress.attempt_open = False
    progress.feedback = progress.carrier = progress.blocked_by = progress.finished_tree = None
    if task.history and not task.history[-1].outcome:
        task.history[-1].outcome, task.history[-1].ended_at = "landed", now()
    ledger.conversation.add("notes", f"{one_line(task.title, 100)}: {_notes(task)}".removesuffix(": "), task.id)
    ledger.emit_task("task:completed", task, f"landed as {commit[:7]}")


def _notes(task: TaskRecord) -> str:
    return clip(task.output or "", _NOTES_CHARS)
