"""Tells the user's `notify` command when they are needed. A broken one never harms the session."""

import asyncio
from contextlib import suppress
from pathlib import Path

from loki.contract.event_types import EventType
from loki.core.commands.session import Warn
from loki.repository import git
from loki.sandbox.spawning import SpawnSpec
from loki.sandbox.tree import ProcessTree
from loki.store.ledger import Ledger

PATIENCE = 15
_WHEN = ("session:completed", "session:failed", "session:stopped", "task:failed", "input:requested", "provider:limited")


class Notifier:
    def __init__(self, ledger: Ledger, command: str | None, checkout: Path) -> None:
        self._ledger = ledger
        self._command = command
        self._checkout = checkout
        self._processes = ProcessTree(f"{ledger.state.run.marker}:notify")  # its own, so that a pause does not stop it
        self._calls: set[asyncio.Task[None]] = set()

    def on_event(self, type: EventType, line: bytes) -> None:
        if self._command and type in _WHEN:
            call = asyncio.create_task(self._call(self._command, line))
            self._calls.add(call)
            call.add_done_callback(self._calls.discard)

    @property
    def busy(self) -> bool:
        return bool(self._calls)

    async def finish(self, patience: float) -> None:
        if self._calls:
            await asyncio.wait(self._calls, timeout=patience)

    async def _call(self, command: str, event: bytes) -> None:
        spec = SpawnSpec(self._checkout, git.environment())
        try:
            child = await self._processes.spawn(["/bin/sh", "-c", command], spec, merge_stderr=True)
        except OSError:
            return
        child.send(event.decode())
        child.close_stdin()
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                async for _ in child.lines(1):
                    pass
                await asyncio.wait([child.exited])
        if code := await child.end(0):
            with suppress(OSError):
                self._ledger.apply(Warn(f"The `notify` command ended with code {code}."))
