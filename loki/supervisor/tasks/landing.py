"""One task's part in the merge train."""

from collections.abc import Callable

from loki.contract.text import count, some
from loki.core import queries
from loki.core.commands.session import Activity
from loki.core.commands.tasks import Rejection, WorkFlagged
from loki.core.progress import ReadyToLand
from loki.core.task import TaskRecord
from loki.prompts.text import join, template
from loki.repository.additions import trees
from loki.repository.branch import Branch, Work
from loki.repository.joining import Join
from loki.store.ledger import Ledger
from loki.supervisor.checks.checker import Checker
from loki.supervisor.checks.judging import CheckRun
from loki.supervisor.tasks.relocking import Relocker
from loki.waiting import offload
from loki.workspace import artifacts
from loki.workspace.base import Workspace


class Landing:
    def __init__(self, ledger: Ledger, branch: Branch, workspace: Workspace, checker: Checker, task_id: str) -> None:
        self.task_id = task_id
        self.work: Work | None = None
        self._ledger = ledger
        self._branch = branch
        self._workspace = workspace
        self._checker = checker
        self._green: dict[tuple[str, ...], CheckRun] = {}
        self._relocker = Relocker(branch, workspace, checker, task_id)
        self._changed: dict[Work, list[str]] = {}
        self._merged: dict[str, list[str]] = {}
        """By tree, the files in which a conflict was settled with no agent."""

    @property
    def has_checks(self) -> bool:
        return bool(self._checker.commands(self.own_checks))

    @property
    def own_checks(self) -> list[str]:
        own = self._tasks[-1]
        if own.sync and not own.check:
            return list(own.sync.checks)
        return [task.check for task in self._tasks if task.check]

    @property
    def work_refs(self) -> list[str]:
        return [self._branch.work_ref(task.id) for task in self._tasks]

    def stack(self, parent: str) -> tuple[Work, list[str]]:
        """The candidate commit on top of `parent`, and the paths in conflict. This blocks."""
        assert self.work
        tree, conflicts = self._branch.rebase(self.work, parent)
        if conflicts:
            tree, conflicts = self._merge_additions(self.work, parent, tree, conflicts)
        if conflicts:
            return self._branch.wrap(tree, parent), conflicts
        tasks = self._tasks
        own = tasks[-1]
        if own.sync:
            commit = Join(self._branch, own.sync.base, own.sync.commit).commit(tree, parent, own.commit_body, own.id)
            return Work(commit, tree, parent), []
        ids = [task.id for task in tasks]
        step = own.progress.step
        if isinstance(step, ReadyToLand) and step.message:
            message = self._branch.with_trailers(step.message, ids)
        else:
            message = self._branch.message(own.title, own.commit_body, ids)
        return self._branch.candidate(tree, parent, message), []

    async def for_a_turn(self, work: Work | None) -> Work | None:
        """The work as an agent is to get it."""
        sync = self._tasks[-1].sync
        if not (sync and work):
            return work
        return await offload(Join(self._branch, sync.base, sync.commit).staged, work)

    async def changed(self) -> list[str]:
        """The paths that the work changes."""
        work = self.work
        assert work
        if work not in self._changed:
            command = ("diff-tree", "-r", "-z", "--name-only", work.base, work.tree)
            self._changed = {work: await offload(self._branch.repo.git.paths, *command)}
        return self._changed[work]

    async def relock(self, merged: Work, conflicts: list[str]) -> bool:
        """True if the conflict lay in lock files alone, and the work now holds new ones."""
        work = await self._relocker.settle(merged, conflicts, await self.changed())
        if work:
            self.work = work
            self._merged[work.tree] = [*self._merged.get(merged.tree, []), *conflicts]
        return work is not None

    def excuse(self, red: Rejection, candidate: Work) -> Rejection:
        """A red check may be the fault of Loki's own merge, so then it costs no attempt, as a conflict does not."""
        merged = self._merged_without_agent(candidate)
        self._merged.clear()
        if not merged:
            return red
        return red._replace(free=True, feedback=join(red.feedback, template("merged_for_you", paths=some(merged, 50))))

    def log_merge(self, candidate: Work) -> None:
        if merged := self._merged_without_agent(candidate):
            self._ledger.log(self.task_id, f"-- merged with landed work, with no agent: {some(merged)}")

    def wait_behind(self, task_id: str) -> None:
        self._ledger.apply(Activity(self.task_id, f"waiting for {task_id}, which resolves a conflict in its files"))

    async def verify(self, candidate: Work, on_queued: Callable[[], object] = lambda: None) -> CheckRun:
        """The same tree is not checked twice."""
        own = self.own_checks
        run = self._green.get((candidate.tree, *own))
        run = run or await self._checker.verify(
            self._workspace, candidate.commit, own, self.task_id, on_queued=on_queued
        )
        self._ledger.apply(Activity(self.task_id, "waiting to land"))
        return self._remember(run, candidate)

    async def confirm(self, run: CheckRun, candidate: Work) -> CheckRun:
        if self._tasks[-1].lands_with_next:
            return run  # red is what is expected
        again = await self._checker.confirm(run, self._workspace, candidate.commit, self.task_id)
        return self._remember(again, candidate)

    def may_land(self, run: CheckRun) -> bool:
        """False if a note has come, or the task's check was replaced, while the checks ran."""
        return run.own == self.own_checks and not queries.undelivered(self._ledger.state, self.task_id)

    def flag_lost_tests(self, run: CheckRun, candidate: Work) -> None:
        """Only once all ahead of it have landed is it known which tests this very change keeps from running."""
        if not self._tasks[-1].sync and (lost := run.lost_tests(candidate.base)):
            flags = [*self._tasks[-1].flags, f"stops {count(len(lost), 'passing test')} from running: {some(lost, 5)}"]
            self._ledger.apply(WorkFlagged(self.task_id, tuple(dict.fromkeys(flags))))

    async def raise_bar(self, run: CheckRun, candidate: Work) -> None:
        await self._checker.raise_bar(run, candidate.commit)

    @property
    def _tasks(self) -> list[TaskRecord]:
        """The tasks whose work the commit holds. The task itself comes last."""
        tasks = self._ledger.state.tasks
        own = tasks[self.task_id]
        return [*tasks.carried_by(own.id), own]

    def _merge_additions(self, work: Work, parent: str, tree: str, conflicts: list[str]) -> tuple[str, list[str]]:
        """Lock files are left alone, since only their tool can tell what belongs in them."""
        locks = list(filter(artifacts.is_lock, conflicts))
        others = [path for path in conflicts if path not in locks]
        if not others:
            return tree, locks
        tree, left = trees.settle(self._branch.repo.git, tree, others, work.base, parent, work.commit)
        self._merged[tree] = [path for path in others if path not in left]
        return tree, left + locks

    def _merged_without_agent(self, candidate: Work) -> list[str]:
        assert self.work
        return list(dict.fromkeys(self._merged.get(self.work.tree, []) + self._merged.get(candidate.tree, [])))

    def _remember(self, run: CheckRun, candidate: Work) -> CheckRun:
        if not self._checker.faults(run):
            self._green[candidate.tree, *run.own] = run
        return run
