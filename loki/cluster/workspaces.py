"""A session's workspaces on a cluster. `base.Workspaces` describes each method.

A task holds a seat. The planner, the reviewer, and the checks and proofs of a whole result need none, so they never
wait for a task. A deployment is made on this machine, as is any worktree that the user works in.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, cast

from loki.cluster.fleet import Fleet
from loki.cluster.furnishing import Furnisher
from loki.cluster.joining import Joined
from loki.cluster.node import Node
from loki.cluster.workspace import RemoteWorkspace
from loki.contract.session import ProcessUse
from loki.contract.settings import Settings
from loki.core.commands.session import Warn
from loki.node.messages import Use
from loki.node.service import Service
from loki.repository.branch import Branch
from loki.store.ledger import Ledger
from loki.waiting import undisturbed
from loki.workspace.base import Claim, Deployment, NodeLost, Workspace, Workspaces
from loki.workspace.local_workspaces import LocalWorkspaces

_PATIENCE = 5
"""How long a silent node may keep the user waiting for a reply, in seconds."""


class ClusterWorkspaces:
    def __init__(
        self, joined: Joined, ledger: Ledger, branch: Branch, settings: Settings, local: LocalWorkspaces
    ) -> None:
        self._furnisher = Furnisher(ledger.files, branch, ledger.state.base, settings)
        self._ledger = ledger
        self._local = local
        self._is_frozen = False
        self._fleet = Fleet(joined, self._furnisher, lambda text: ledger.apply(Warn(text)), self._on_ready)

    @asynccontextmanager
    async def borrow(self, commit: str, claim: Claim | None = None) -> AsyncIterator[Workspace]:
        if not claim or not claim.ref:
            async with self._without_a_seat("borrow", commit) as workspace:
                yield workspace
            return
        edited = await self._local.take_back(commit, claim.ref)
        async with self._fleet.seat(claim.node, claim.on_wait) as node:
            wish = claim.wish if claim.node == node.name else None
            async with self._lent(node, "borrow", commit, Claim(wish, claim.ref), edited) as workspace:
                yield workspace

    async def park(self, workspace: Workspace, ref: str, base: str) -> str | None:
        """Nobody could reach the files there. `loki shell` makes them here."""
        return None

    def fresh(self, commit: str) -> AbstractAsyncContextManager[Workspace]:
        return self._without_a_seat("fresh", commit)

    def throw_away(self, commit: str) -> AbstractAsyncContextManager[Workspace]:
        return self._without_a_seat("throw_away", commit)

    async def deployment(self, commit: str) -> Deployment:
        return await self._local.deployment(commit)

    async def prefill(self, count: int, commit: str) -> None:
        nodes = list(self._fleet.ready.values())

        async def fill(node: Node) -> None:
            await node.provide([commit])
            await _on(node, Workspaces.prefill, min(math.ceil(count / len(nodes)), node.member.seats), commit)

        await asyncio.gather(*map(fill, nodes))

    async def start_afresh(self) -> None:
        await self._on_all(Workspaces.start_afresh)

    async def freeze(self) -> None:
        self._is_frozen = True
        await self._on_all(Workspaces.freeze, _PATIENCE)

    async def thaw(self) -> None:
        self._is_frozen = False
        await self._on_all(Workspaces.thaw, _PATIENCE)

    async def end(self) -> None:
        await self._on_all(Workspaces.end)

    async def tear_down(self) -> list[str]:
        """The run has then left the cluster."""
        problems = [problem for each in await self._on_all(Workspaces.tear_down) for problem in each]
        await asyncio.gather(*map(_leave, list(self._fleet.ready.values())))
        await self._fleet.close()
        return list(dict.fromkeys(problems))

    async def use(self) -> list[ProcessUse]:
        return [use for each in await self._on_all(Workspaces.use, _PATIENCE) for use in each]

    async def _on_all[T](self, method: Callable[[Workspaces], Awaitable[T]], patience: float | None = None) -> list[T]:
        """Call a method here, and on each node that is not lost. One that is late still carries it out."""
        calls = [asyncio.create_task(_on(node, method)) for node in self._fleet.ready.values()]
        results = [await getattr(self._local, method.__name__)()]
        if calls:
            await asyncio.wait(calls, timeout=patience)
        results += [call.result() for call in calls if call.done()]
        return [result for result in results if result is not None]

    async def _on_ready(self, node: Node) -> None:
        if self._is_frozen:
            await _on(node, Workspaces.freeze)

    @asynccontextmanager
    async def _without_a_seat(self, use: Use, commit: str) -> AsyncIterator[Workspace]:
        async with self._lent(await self._fleet.any_node(), use, commit, Claim(), []) as workspace:
            yield workspace

    @asynccontextmanager
    async def _lent(
        self, node: Node, use: Use, commit: str, claim: Claim, edited: list[str]
    ) -> AsyncIterator[Workspace]:
        loan = next(node.numbers)
        secrets = self._ledger.secrets
        node.refs[loan] = claim.ref
        try:
            name = await node.call(Service.lend, loan, use, commit, claim.wish, claim.ref)
            yield RemoteWorkspace(name, node.name, node, loan, self._furnisher, secrets, edited, self._fleet.retire)
        finally:
            del node.refs[loan]
            with suppress(NodeLost):
                await undisturbed(node.call(Service.take_back, loan))


async def _on[T](node: Node, method: Callable[..., Awaitable[T]], *args: Any) -> T | None:
    """Call a method of a node's `Workspaces`. None if the node is lost."""
    with suppress(NodeLost):
        return cast(T, await node.call(Service.on_all, method.__name__, args))
    return None


async def _leave(node: Node) -> None:
    with suppress(NodeLost):
        await node.call(Service.leave)
