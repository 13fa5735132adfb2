"""What a supervisor can ask of a node. First it examines it, then it furnishes it, and then it borrows workspaces."""

import os
from contextlib import AsyncExitStack
from pathlib import Path

from loki.contract.replies import ProviderHealth, ToolHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.health import agents, tools
from loki.node.courier import Courier
from loki.node.home import Home
from loki.node.link import BEATS_PER_LEASE, Link
from loki.node.loan import Loan
from loki.node.messages import Copy, Use
from loki.providers.base import Result, Steer
from loki.repository.branch import Branch
from loki.repository.packs import Parcel
from loki.sandbox.tree import ProcessTree
from loki.store.home import private
from loki.store.secrets import Secrets
from loki.waiting import offload
from loki.workspace.base import Claim, TurnRequest
from loki.workspace.local import LocalWorkspace
from loki.workspace.local_workspaces import LocalWorkspaces
from loki.workspace.machine import Machine
from loki.workspace.pool import Pool


class Service:
    def __init__(self, link: Link, processes: ProcessTree, temp: Path) -> None:
        self._link = link
        self._processes = processes
        self._temp = private(temp)
        self._clearing_up = AsyncExitStack()
        self._loans: dict[int, Loan] = {}
        self._borrowed: dict[int, AsyncExitStack] = {}

    async def examine_tools(self, settings: Settings) -> list[ToolHealth]:
        return [await offload(tools.git_health, self._temp), await offload(tools.fence_health, settings)]

    async def probe(self, provider: Provider, settings: Settings) -> ProviderHealth:
        folder = private(self._temp / "probes")
        return await agents.probe(provider, settings, self._processes, folder, folder)

    async def move_in(self, session_id: str, checkout_name: str) -> Path:
        """Make the run's folder. Return where the files will be that `take_given` brings."""
        self._home = await offload(Home, session_id, checkout_name)
        self._clearing_up.push_async_callback(offload, self._home.remove)
        self._branch = Branch(self._home.repo, session_id)
        return self._home.given

    async def receive(self, upload: str, data: bytes) -> None:
        await offload(self._home.receive, upload, data)

    async def begin_copy(self, copy: Copy, candidates: list[str]) -> list[str]:
        return await offload(self._home.begin_copy, copy, candidates)

    async def finish_copy(self, copy: Copy, upload: str | None) -> None:
        await offload(self._home.finish_copy, copy, upload)

    async def take_copied(self, upload: str) -> None:
        """The archive begins at the folder above the checkout, since it may hold the checkout's neighbours."""
        await offload(self._home.extract, upload, self._home.root.parent)

    async def take_given(self, upload: str) -> None:
        await offload(self._home.extract, upload, self._home.given)
        if (self._home.given / "attachments").is_dir():
            self._machine.attachments = self._home.given / "attachments"

    async def open(self, session_id: str, name: str, base: str, settings: Settings) -> str:
        """Get ready to lend. Return what a workspace's `withheld` says here."""
        os.environ["LOKI_NODE"] = name
        repo = self._home.repo
        self._courier = Courier(self._link, repo.git, base)
        secrets = Secrets("node-secret")
        self._machine = await offload(Machine, session_id, repo, settings, self._processes, self._temp, secrets)
        self._workspaces = LocalWorkspaces(Pool(self._home.worktrees, self._branch), self._machine)
        self._clearing_up.push_async_callback(self._workspaces.tear_down)
        self._clearing_up.push_async_callback(self._workspaces.thaw)
        self._clearing_up.push_async_callback(self._workspaces.end)
        return self._machine.withheld_hint

    async def take_objects(self, parcel: Parcel) -> None:
        await self._courier.take(parcel)

    async def on_all(self, method: str, args: tuple[object, ...]) -> object:
        """Call a method of `Workspaces`."""
        return await getattr(self._workspaces, method)(*args)

    async def lend(self, loan: int, use: Use, commit: str, wish: str | None, ref: str | None) -> str:
        """Return the workspace's name."""
        lent = self._workspaces.borrow(commit, Claim(wish)) if ref else getattr(self._workspaces, use)(commit)
        self._borrowed[loan] = AsyncExitStack()
        workspace = await self._borrowed[loan].enter_async_context(lent)
        assert isinstance(workspace, LocalWorkspace)
        secrets = self._machine.shell.secrets
        self._loans[loan] = Loan(loan, workspace, ref, self._branch, self._link, self._courier, secrets)
        return workspace.name

    async def take_back(self, loan: int) -> None:
        self._loans.pop(loan, None)
        if borrowed := self._borrowed.pop(loan, None):
            await borrowed.aclose()

    async def on_loan(self, loan: int, method: str, args: tuple[object, ...]) -> object:
        """Call a method of a lent `Workspace`."""
        return await self._loans[loan].call(method, args)

    async def take_turn(self, loan: int, turn: int, request: TurnRequest) -> Result:
        save_every = self._machine.settings.cluster_lease / BEATS_PER_LEASE
        return await self._loans[loan].take_turn(turn, request, save_every)

    async def steer(self, loan: int, turn: int, steer: Steer) -> None:
        self._loans[loan].inboxes[turn].put_nowait(steer)

    async def leave(self) -> None:
        """End every process, run `teardown` and remove the run's folder."""
        await self._clearing_up.aclose()
