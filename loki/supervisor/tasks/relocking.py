"""Settles a conflict in lock files by writing them anew, from the landed ones and the merged manifests."""

from dataclasses import dataclass

from loki.repository.additions import trees
from loki.repository.branch import Branch, Work
from loki.supervisor.checks.checker import Checker
from loki.waiting import offload
from loki.workspace import artifacts
from loki.workspace.base import Workspace


@dataclass
class Relocker:
    branch: Branch
    workspace: Workspace
    checker: Checker
    task_id: str

    async def settle(self, merged: Work, conflicts: list[str], changed: list[str]) -> Work | None:
        """None if an agent is needed. A task that changed a lock file and no manifest would lose its work here."""
        if not set(conflicts) <= set(artifacts.locks_for_any(changed)):
            return None
        stale = await offload(self._with_landed_locks, merged, conflicts)
        if not stale:
            return None
        setup = await self.checker.set_up(self.workspace, stale.commit, self.task_id)
        work = await self.workspace.with_locks(stale, changed)
        has_failed = setup is not None and not setup.passed
        for lock in conflicts if has_failed else await offload(self._untouched, stale, work, conflicts):
            command = artifacts.lock_command(lock)
            if not command or not (await self.checker.execute(self.workspace, command, self.task_id)).passed:
                return None
            work = await self.workspace.with_locks(work, changed)
        return None if await self.workspace.inspect(work, stale) else work

    def _with_landed_locks(self, merged: Work, locks: list[str]) -> Work | None:
        git = self.branch.repo.git
        landed = trees.entries(git, merged.base, locks)
        if len(landed) < len(locks):
            return None
        return self.branch.wrap(trees.replace(git, merged.tree, landed), merged.base)

    def _untouched(self, before: Work, after: Work, locks: list[str]) -> list[str]:
        written = self.branch.repo.git.paths("diff-tree", "-r", "-z", "--name-only", before.tree, after.tree)
        return [lock for lock in locks if lock not in written]
