"""A workspace on a node. `base.Workspace` describes each method, and the node's local workspace carries it out."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from loki.cluster.furnishing import Furnisher
from loki.cluster.node import Node, Unfit
from loki.node.service import Service
from loki.providers.base import FailureKind, Listener, Result, Steer
from loki.repository.branch import Work
from loki.sandbox import refusals
from loki.spec.detect import Commands
from loki.store.secrets import Secrets
from loki.waiting import cancel, offload, undisturbed
from loki.workspace import lacking
from loki.workspace.base import Caller, CommandResult, Lack, NodeLost, Recording, Snapshot, TurnRequest
from loki.workspace.gate import secrets
from loki.workspace.gate.objections import Kind, Objection
from loki.workspace.local import LocalWorkspace


@dataclass
class RemoteWorkspace:
    name: str
    node: str | None
    _node: Node
    _loan: int
    _furnisher: Furnisher
    _secrets: Secrets
    _edited_by_hand: list[str]
    _retire: Callable[[Node, Unfit], bool]
    """Leaves a node out from now on, unless it is the last."""
    _agent_has_it: bool = False

    async def check_out(self, commit: str) -> None:
        await self._node.provide([commit])
        await self._call(LocalWorkspace.check_out, commit)

    async def undo_edits(self, commit: str) -> None:
        await self._node.provide([commit])
        await self._call(LocalWorkspace.undo_edits, commit)

    async def holds_build_output(self) -> bool:
        return await self._call(LocalWorkspace.holds_build_output)

    async def detect(self, started_in: str) -> Commands:
        return await self._call(LocalWorkspace.detect, started_in)

    async def begin_setup(self, commit: str, setup: str | None, base: str) -> str | None:
        await self._node.provide([base, commit])
        return await self._call(LocalWorkspace.begin_setup, commit, setup, base)

    async def end_setup(self, command: str, commit: str, passed: bool) -> None:
        await self._call(LocalWorkspace.end_setup, command, commit, passed)

    async def run(self, command: str, caller: Caller, recording: Recording = Recording.NONE) -> CommandResult:
        as_written = await self._furnisher.command_for(self._node, self._secrets.reveal(command))
        result = await self._call(LocalWorkspace.run, as_written, caller, recording)
        return replace(result, command=command, output=self._secrets.mask(result.output))

    async def bring(self, commits: list[str]) -> None:
        git = self._furnisher.branch.repo.git
        await self._node.provide([commit for commit in commits if await offload(git.resolve, commit)])

    async def begin_turn(self, ref: str, base: str, work: Work | None) -> None:
        await self._node.provide([base, work.commit] if work else [base])
        self._agent_has_it = True
        await self._call(LocalWorkspace.begin_turn, ref, base, work)

    async def take_turn(self, request: TurnRequest, listener: Listener, inbox: asyncio.Queue[Steer]) -> Result:
        node = self._node
        turn = next(node.numbers)
        prompt = await self._furnisher.prompt_for(node, request.prompt)
        request = replace(request, prompt=prompt, shared=await self._furnisher.prompt_for(node, request.shared))

        async def pass_on_notes() -> None:
            while True:
                node.link.tell(Service.steer, self._loan, turn, await inbox.get())

        node.listeners[self._loan] = listener
        steering = asyncio.create_task(pass_on_notes())
        try:
            result = await node.call(Service.take_turn, self._loan, turn, request)
        finally:
            del node.listeners[self._loan]
            await cancel(steering)
        failure = result.failure
        if not failure or failure.kind is not FailureKind.UNAVAILABLE:
            return result
        if self._retire(node, Unfit(f"{request.provider} cannot work there: {failure.message}", failure.fix)):
            raise NodeLost(f"Node {node.name} is left out.")
        return replace(result, failure=replace(failure, message=f"On node {node.name}: {failure.message}"))

    async def snapshot(self, conflicted: tuple[str, ...]) -> Snapshot:
        snapshot = await undisturbed(self._call(LocalWorkspace.snapshot, conflicted))
        self._agent_has_it = False
        work = snapshot.work
        return replace(snapshot, objections=await self._with_users_secrets(snapshot.objections, work, work.base))

    async def rescue(self) -> bool:
        """Of a node that is lost, the work remains that it has sent during the turn."""
        if self._agent_has_it:
            with suppress(NodeLost):
                return await undisturbed(self._call(LocalWorkspace.rescue))
        return self._agent_has_it

    def edited_by_hand(self, ref: str) -> list[str]:
        return self._edited_by_hand

    async def inspect(self, work: Work, inspected: Work) -> list[Objection]:
        if work.tree == inspected.tree:
            return []
        await self._node.provide([work.commit, inspected.commit])
        found = await self._call(LocalWorkspace.inspect, work, inspected)
        return await self._with_users_secrets(found, work, inspected.tree)

    async def relock_commands(self, changed: list[str]) -> list[str] | None:
        return await self._call(LocalWorkspace.relock_commands, changed)

    async def with_locks(self, work: Work, changed: list[str]) -> Work:
        await self._node.provide([work.commit])
        return await self._call(LocalWorkspace.with_locks, work, changed)

    async def stage(self, head: str) -> None:
        await self._node.provide([head])
        await self._call(LocalWorkspace.stage, head)

    async def with_rewrites(self, staged: Work) -> str:
        await self._node.provide([staged.base, staged.commit])
        return await self._call(LocalWorkspace.with_rewrites, staged)

    async def forget(self, refs: list[str]) -> None:
        with suppress(NodeLost):
            await self._call(LocalWorkspace.forget, refs)

    async def lacks(self, output: str) -> Lack | None:
        return await lacking.find(self._furnisher.branch.repo.git, output, partial(self._call, LocalWorkspace.survey))

    def explain(self, text: str) -> str:
        return refusals.refusal_hint(text) if self._furnisher.settings.sandbox.enabled else ""

    def withheld(self) -> str:
        return f"\nIt ran on node {self.node}, with that machine's tools and variables.{self._node.withheld}"

    async def _with_users_secrets(self, found: list[Objection], work: Work, before: str) -> list[Objection]:
        """The node's gate knows its own secrets. The user's may have reached an agent in the spec or in a note."""
        git = self._furnisher.branch.repo.git
        leaks = await offload(secrets.leaked_in_commit, git, work, before, self._secrets.certain)
        known = {subject for objection in found for subject in objection.subjects}
        if further := tuple(leak for leak in leaks if leak not in known):
            return [*found, Objection(Kind.SECRET, further)]
        return found

    async def _call[T](self, method: Callable[..., Awaitable[T]], *args: Any) -> T:
        return cast(T, await self._node.call(Service.on_loan, self._loan, method.__name__, args))
