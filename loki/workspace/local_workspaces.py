"""A session's workspaces on this machine. `base.Workspaces` describes each method."""

import itertools
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from loki.contract.session import ProcessUse
from loki.core.commands.session import Warn
from loki.files import remove
from loki.waiting import offload, undisturbed
from loki.workspace.base import Claim, Deployment, Workspace
from loki.workspace.deployment import LocalDeployment
from loki.workspace.local import LocalWorkspace
from loki.workspace.machine import Machine
from loki.workspace.pool import DEPLOYMENT, THROW_AWAY, Pool
from loki.workspace.worktree import Worktree

_FRESH = "fresh"


class LocalWorkspaces:
    def __init__(self, pool: Pool, machine: Machine, apply: Callable[[Warn], object] = lambda _: None) -> None:
        """`apply` is given a warning for any files that turn up in a worktree."""
        self._pool = pool
        self._machine = machine
        self._apply = apply
        self._fresh_commit: str | None = None
        self._numbers = itertools.count(1)

    @asynccontextmanager
    async def borrow(self, commit: str, claim: Claim | None = None) -> AsyncIterator[LocalWorkspace]:
        claim = claim or Claim()
        name = self._pool.reserve(claim.wish, claim.ref)
        try:
            yield LocalWorkspace(await self._get(name), self._machine)
        finally:
            self._pool.release(name)

    async def park(self, workspace: Workspace, ref: str, base: str) -> str | None:
        path = await offload(self._pool.park, workspace.name, ref, base)
        self._pass_on_notices()
        return str(path) if path else None

    async def take_back(self, commit: str, ref: str) -> list[str]:
        """Save and free a task's parked workspace, since it goes on elsewhere. Return the files edited by hand."""
        if not self._pool.is_parked(ref):
            return []
        async with self.borrow(commit, Claim(ref=ref)) as workspace:
            return workspace.edited_by_hand(ref)

    @asynccontextmanager
    async def fresh(self, commit: str) -> AsyncIterator[Workspace]:
        if commit != self._fresh_commit:
            await self._discard(_FRESH)
        self._fresh_commit = commit
        yield LocalWorkspace(await self._get(_FRESH), self._machine)

    @asynccontextmanager
    async def throw_away(self, commit: str) -> AsyncIterator[Workspace]:
        name = f"{THROW_AWAY}{next(self._numbers)}"
        try:
            yield LocalWorkspace(await self._get(name), self._machine)
        finally:
            await undisturbed(self._discard(name))
            await offload(remove, self._machine.temp / name)

    async def deployment(self, commit: str) -> Deployment:
        return LocalDeployment(await self._get(DEPLOYMENT + commit[:12]), self._machine)

    async def prefill(self, count: int, commit: str) -> None:
        async with AsyncExitStack() as borrowed:
            for _ in range(count):
                workspace = await borrowed.enter_async_context(self.borrow(commit))
                await workspace.check_out(commit)

    async def start_afresh(self) -> None:
        await self._machine.tenancies.tear_down(self._pool.spare())
        await offload(self._pool.start_afresh)

    async def freeze(self) -> None:
        await self._machine.processes.pause()

    async def thaw(self) -> None:
        await self._machine.processes.resume()

    async def end(self) -> None:
        self._pool.abandon_checkouts()
        await self._machine.processes.end()

    async def tear_down(self) -> list[str]:
        await self._machine.tenancies.tear_down(self._pool.worktrees())
        await self._machine.installer.clear()
        return self._machine.tenancies.problems

    async def use(self) -> list[ProcessUse]:
        uses = await self._machine.processes.use()
        return [ProcessUse(agent=name, cpu_seconds=cpu, memory_bytes=memory) for name, cpu, memory in uses]

    async def _discard(self, name: str) -> None:
        await self._machine.tenancies.tear_down(each for each in self._pool.worktrees() if each.name == name)
        await offload(self._pool.discard, name)

    async def _get(self, name: str) -> Worktree:
        worktree = await offload(self._pool.get, name)
        self._pass_on_notices()
        return worktree

    def _pass_on_notices(self) -> None:
        for notice in self._pool.take_notices():
            self._apply(Warn(notice))
