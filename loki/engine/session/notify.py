"""Tells the user's `notify` command when they are needed. A broken one never harms the session."""

import asyncio
from contextlib import suppress

from loki.contract.event_types import EventType
from loki.engine.run import Run
from loki.repository import git
from loki.sandbox.child import SpawnSpec
from loki.sandbox.tree import ProcessTree

_WHEN = ("session:completed", "session:failed", "session:stopped", "input:requested", "provider:limited")
PATIENCE = 15


class Notifier:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._family = ProcessTree(f"{run.state.run}:notify")  # its own, so that a pause does not hold it up
        self._calls: set[asyncio.Task[None]] = set()

    def on_event(self, type: EventType, line: bytes) -> None:
        if self._run.settings.notify and type in _WHEN:
            self._calls.add(call := asyncio.create_task(self._call(self._run.settings.notify, line)))
            call.add_done_callback(self._calls.discard)

    @property
    def busy(self) -> bool:
        return bool(self._calls)

    async def finish(self, patience: float) -> None:
        if self._calls:
            await asyncio.wait(self._calls, timeout=patience)

    async def _call(self, command: str, event: bytes) -> None:
        try:
            child = await self._family.spawn(
                ["/bin/sh", "-c", command],
                SpawnSpec(self._run.branch.repo.root, git.environment()),
                merge_stderr=True,
            )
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
                self._run.ledger.warn(f"The `notify` command ended with code {code}.")
