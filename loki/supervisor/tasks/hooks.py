"""Runs the repository's pre-commit hooks on a task's finished work, as they are on the session's base."""

from pathlib import PurePosixPath

from loki.contract.settings import CommitSettings
from loki.core.commands.session import Warn
from loki.core.commands.tasks import Rejection
from loki.once import once
from loki.prompts.text import block, template
from loki.repository import hooks, trees
from loki.repository.branch import Branch, Work
from loki.repository.hooks import Hook
from loki.store.ledger import Ledger
from loki.supervisor.checks.checker import Checker
from loki.supervisor.tasks.hook_runs import cannot_run, with_own_files
from loki.supervisor.tasks.message_hooks import MessageHooks
from loki.waiting import offload
from loki.workspace.base import CommandResult, Workspace

_HARMLESS_FILE = "loki-hook-trial"


class Hooks:
    """One serves all the tasks of a run."""

    def __init__(self, ledger: Ledger, branch: Branch, checker: Checker, settings: CommitSettings) -> None:
        self._ledger = ledger
        self._branch = branch
        self._git = branch.repo.git
        self._checker = checker
        self._enabled = settings.hooks
        self._base = ledger.state.base
        self._left_out: set[Hook] = set()
        self.messages = MessageHooks(ledger, branch, checker, settings)

    async def run(self, workspace: Workspace, work: Work, task_id: str) -> tuple[Work, Rejection | None]:
        """Return the work with the hooks' rewrites, saved to its ref, and the rejection if a hook has refused it."""
        task = self._ledger.state.tasks[task_id]
        if not self._enabled or task.sync:  # git runs no such hook on a merge
            return work, None
        for hook in await offload(lambda: self._found):
            if hook in self._left_out:
                continue
            result, rewritten = await self._run_on(hook, workspace, work, task_id)
            if not result.passed and rewritten.tree != work.tree:  # many fail just because they have rewritten a file
                result, rewritten = await self._run_on(hook, workspace, rewritten, task_id)
            if not result.passed and await self._fails_on_the_base(hook, result, workspace, work, task_id):
                continue
            if rewritten.tree != work.tree:
                work = await offload(self._branch.keep, self._branch.work_ref(task_id), rewritten)
            if not result.passed and not task.lands_with_next:  # then the task that carries it answers for it
                return work, _refusal(hook, result)
        return work, None

    @once
    def _found(self) -> list[Hook]:
        return hooks.find(self._branch.repo, self._base, "pre-commit")

    async def _run_on(self, hook: Hook, workspace: Workspace, work: Work, task_id: str) -> tuple[CommandResult, Work]:
        staged = await offload(with_own_files, self._branch, work, self._base, hook)
        result = await self._execute(hook, workspace, staged, task_id)
        tree = await workspace.with_rewrites(staged)
        if tree == staged.tree:
            return result, work
        rewritten = await offload(self._branch.wrap, tree, work.base)
        return result, await offload(with_own_files, self._branch, rewritten, work.commit, hook)

    async def _execute(self, hook: Hook, workspace: Workspace, staged: Work, task_id: str) -> CommandResult:
        async with self._checker.slots(workspace).take():
            await self._checker.prepare(workspace, staged.commit, task_id)
            await workspace.stage(staged.base)
            return await self._checker.execute(workspace, hook.command, task_id)

    async def _fails_on_the_base(
        self, hook: Hook, result: CommandResult, workspace: Workspace, work: Work, task_id: str
    ) -> bool:
        """Tell whether the hook would fail without this work too. If so, it is left out from now on."""
        on_base = await self._execute(hook, workspace, await offload(self._harmless_change), task_id)
        if on_base.passed:
            if not cannot_run(result):
                return False
            on_base = await self._execute(hook, workspace, await offload(self._old_files_like, work), task_id)
            if not cannot_run(on_base):
                return False
        if hook not in self._left_out:
            self._left_out.add(hook)
            why = on_base.complaint
            self._ledger.apply(Warn(f"The commit hook `{hook.name}` does not work on the base and is left out: {why}"))
        return True

    def _harmless_change(self) -> Work:
        """The base with one more file, which is empty. With nothing staged, some managers run nothing."""
        source = trees.with_one_empty_file(self._git, _HARMLESS_FILE)
        return self._branch.wrap(trees.with_files_of(self._git, source, [_HARMLESS_FILE], self._base), self._base)

    def _old_files_like(self, work: Work) -> Work:
        """The base, with the files that the work changes staged as if new, or else others with the same suffix."""
        git = self._git
        old = set(git.paths("ls-tree", "-r", "-z", "--name-only", self._base))
        by_suffix = {PurePosixPath(path).suffix: path for path in sorted(old)}
        samples = []
        for path in trees.differing(git, work.base, work.tree):
            samples.append(path if path in old else by_suffix.get(PurePosixPath(path).suffix, path))
        without = trees.with_files_of(git, trees.empty(git), samples, git.tree_of(self._base))
        return Work(self._base, git.tree_of(self._base), self._branch.wrap(without, self._base).commit)


def _refusal(hook: Hook, result: CommandResult) -> Rejection:
    detail = f"The commit hook `{hook.name}` refused it (`[commit] hooks = false` switches hooks off).\n{result.output}"
    feedback = template("hook_failed", command=hook.command, output=block("check_output", result.transcript))
    return Rejection("check-failed", detail, feedback)
