"""A local workspace that is lent to a supervisor. Whatever work it saves goes there at once."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import cast

from loki.contract.errors import LokiError
from loki.node.courier import Courier
from loki.node.link import Link
from loki.node.messages import Supervising
from loki.providers.base import Listener, Result, Steer
from loki.repository.branch import Branch, Work
from loki.store.secrets import Secrets
from loki.waiting import cancel
from loki.workspace.base import TurnRequest
from loki.workspace.local import LocalWorkspace

_HEARD_CHARS = 8000


@dataclass
class Loan:
    number: int
    workspace: LocalWorkspace
    ref: str | None
    """The work ref of the task that has it."""
    branch: Branch
    link: Link
    courier: Courier
    secrets: Secrets
    """This machine's own, which the supervisor does not know and so could not mask."""
    inboxes: defaultdict[int, asyncio.Queue[Steer]] = field(default_factory=lambda: defaultdict(asyncio.Queue))
    """By the number of the turn."""

    async def call(self, method: str, args: tuple[object, ...]) -> object:
        """Call a method of the workspace. The objects that its result names, and the refs that it moves, go first."""
        before = self._saved()
        try:
            result = await getattr(self.workspace, method)(*args)
        finally:
            after = self._saved()
            for ref in sorted({*before, *after}):
                if before.get(ref) is not after.get(ref):
                    await self._send(ref, after.get(ref))
        if isinstance(result, Work):
            await self.courier.send([result.commit])
        elif method == "with_rewrites":
            await self.courier.send([result])
        return result

    async def take_turn(self, turn: int, request: TurnRequest, save_every: float) -> Result:
        saving = asyncio.create_task(self._keep_saving(save_every))
        try:
            result = await self.workspace.take_turn(request, cast(Listener, _Relay(self._hear)), self.inboxes[turn])
        finally:
            await cancel(saving)
            del self.inboxes[turn]
        mask = self.secrets.mask
        failure = result.failure and replace(result.failure, message=mask(result.failure.message))
        return Result(mask(result.text), failure, tuple(map(mask, result.refused)))

    def _hear(self, method: str, args: tuple[object, ...]) -> None:
        if method in ("activity", "output"):
            args = (self.secrets.excerpt(str(args[0]), _HEARD_CHARS),)
        self.link.tell(Supervising.hear, self.number, method, args)

    async def _keep_saving(self, seconds: float) -> None:
        sent = None
        while self.ref:
            await asyncio.sleep(seconds)
            with suppress(LokiError, OSError):  # the agent has moved a file at that very moment
                if work := await self.workspace.glimpse(sent):
                    await self._send(self.ref, work)
                    sent = work

    async def _send(self, ref: str, work: Work | None) -> None:
        if work:
            await self.courier.send([work.commit])
        self.link.tell(Supervising.keep, self.number, ref, work)

    def _saved(self) -> dict[str, Work]:
        return {ref: work for ref, work in dict(self.branch.saved).items() if belongs_to(ref, self.ref)}


def belongs_to(ref: str, work_ref: str | None) -> bool:
    """Tell whether a ref is a task's work ref, or one of those beside it."""
    return work_ref is not None and f"{ref}.".startswith(f"{work_ref}.")


class _Relay:
    """Stands in for a `Listener`, and passes each call on by name."""

    def __init__(self, pass_on: Callable[[str, tuple[object, ...]], None]) -> None:
        self._pass_on = pass_on

    def __getattr__(self, method: str) -> Callable[..., None]:
        return lambda *args: self._pass_on(method, args)
