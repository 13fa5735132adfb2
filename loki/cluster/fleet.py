"""The nodes that a run can use. Ray says where there is room; this class only keeps unusable nodes out of that."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from loki.cluster.examining import Examination
from loki.cluster.furnishing import Furnisher
from loki.cluster.joining import Joined, left_out, no_node
from loki.cluster.node import Node, Unfit
from loki.store.failures import as_user_error
from loki.waiting import Signal, cancel
from loki.workspace.base import NodeLost

_MOST_LOSSES = 3
_HEALTHY_SECONDS = 600
"""A link that has lasted so long makes up for the losses before it."""
_AT_ONCE_SECONDS = 0.5


class Fleet:
    def __init__(
        self,
        joined: Joined,
        furnisher: Furnisher,
        warn: Callable[[str], object],
        on_ready: Callable[[Node], Awaitable[object]],
    ) -> None:
        self.ready: dict[str, Node] = {}
        """By id."""
        self._joined = joined
        self._carrier = joined.carrier
        self._furnisher = furnisher
        self._warn = warn
        self._on_ready = on_ready
        self._left_out = {each.member.id: each for each in joined.examinations if each.unfit}
        self._losses: Counter[str] = Counter()
        self._changed = Signal()
        self._tending = {each.member.id: asyncio.create_task(self._tend(each)) for each in joined.fit}
        """For each node that is or may become ready."""

    async def any_node(self) -> Node:
        """Return a node for work that takes no seat. It is the same one for as long as that lasts."""
        while not self._usable:
            if not self._hoped_for:
                await self._look_for_new_nodes()
            await self._changed.until(lambda: self._usable or not self._hoped_for)
        return next(iter(self._usable.values()))

    @asynccontextmanager
    async def seat(self, earlier: str | None, on_wait: Callable[[], object]) -> AsyncIterator[Node]:
        """Hold a seat. The node named `earlier` comes first, since it has the task's conversation."""
        only = next((id for id, each in self._known.items() if each == earlier and id not in self._avoided), None)
        while True:
            await self.any_node()
            async with AsyncExitStack() as held:
                node_id = await self._ask_for_seat(held, only, on_wait)
                if node_id and (node := await self._when_ready(node_id)):
                    yield node
                    return
            only = None

    def retire(self, node: Node, why: Unfit) -> bool:
        """Give a node no more work, though what it has may finish. False if no other could take that."""
        if self._usable.keys() <= {node.member.id}:
            return False
        examination = Examination(node.member, self._furnisher.settings)
        examination.unfit = why
        self._leave_out(examination)
        return True

    async def close(self) -> None:
        await cancel(*self._tending.values())
        await self._carrier.leave()

    @property
    def _usable(self) -> dict[str, Node]:
        return {id: node for id, node in self.ready.items() if id not in self._left_out}

    @property
    def _hoped_for(self) -> set[str]:
        return self._tending.keys() - self._left_out.keys()

    @property
    def _known(self) -> dict[str, str]:
        return {each.member.id: each.member.name for each in self._joined.examinations}

    @property
    def _avoided(self) -> list[str]:
        return [*self._left_out, *(id for id in self._losses if id not in self.ready and id not in self._left_out)]

    async def _ask_for_seat(self, held: AsyncExitStack, only: str | None, on_wait: Callable[[], object]) -> str | None:
        """None if the node `only` is full, or if the nodes to avoid have changed meanwhile."""
        avoided = self._avoided
        asking = asyncio.create_task(held.enter_async_context(self._carrier.seat(only, avoided)))
        changing = asyncio.create_task(self._changed.until(lambda: self._avoided != avoided))
        either: list[asyncio.Task[Any]] = [asking, changing]
        try:
            done, _ = await asyncio.wait(either, timeout=_AT_ONCE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if not done and not only:
                on_wait()
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await cancel(*either)
        return None if asking.cancelled() else asking.result()

    async def _when_ready(self, node_id: str) -> Node | None:
        if node_id not in self._known:  # it has joined since the run began
            await self._look_for_new_nodes()
        await self._changed.until(lambda: node_id in self.ready or node_id not in self._hoped_for)
        return self._usable.get(node_id)

    async def _look_for_new_nodes(self) -> None:
        for member in await self._carrier.members():
            if member.id not in self._known:
                examination = Examination(member, self._furnisher.settings)
                self._joined.examinations.append(examination)
                self._tending[member.id] = asyncio.create_task(self._tend(examination))
        if not self._hoped_for:
            raise no_node(self._carrier, {each.member.name: each.verdict for each in self._left_out.values()})

    async def _tend(self, examination: Examination) -> None:
        """Make a node ready, and again whenever its link has closed, until it has proved unfit."""
        member = examination.member
        try:
            while member.id not in self._left_out:
                began = time.monotonic()
                loss = await self._use(examination)
                if not examination.unfit:
                    has_lasted = time.monotonic() - began > _HEALTHY_SECONDS
                    self._losses[member.id] = 1 if has_lasted else self._losses[member.id] + 1
                    self._changed.fire()
                    self._warn(loss)
                    examination = Examination(member, self._furnisher.settings)
                if self._losses[member.id] >= _MOST_LOSSES:
                    examination.unfit = Unfit(f"It was lost {_MOST_LOSSES} times in a row. {loss}")
                if examination.unfit:
                    self._leave_out(examination)
        finally:
            del self._tending[member.id]
            self._changed.fire()

    def _leave_out(self, examination: Examination) -> None:
        if self._left_out.setdefault(examination.member.id, examination) is examination:
            self._warn(left_out(examination.member.name, examination.verdict))
            self._changed.fire()

    async def _use(self, examination: Examination) -> str:
        """Keep a node ready for as long as its link lasts, and return how it was lost, unless it is unfit."""
        node_id = examination.member.id
        try:
            if not examination.node:
                await examination.begin(self._carrier)
                await examination.require(self._joined.providers)
            if examination.unfit or not (node := examination.node):
                return ""
            await self._furnisher.furnish(node)
            self.ready[node_id] = node
            self._changed.fire()
            await self._on_ready(node)
            return str(node.loss(await asyncio.shield(node.link.closed)))
        except NodeLost as lost:
            return str(lost)
        except Exception as error:
            examination.unfit = Unfit(str(as_user_error(error)))
            return ""
        finally:
            self.ready.pop(node_id, None)
            await examination.hang_up()
