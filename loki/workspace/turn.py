"""One turn of an agent on this machine: its processes, and the watchdog over them."""

import asyncio
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace

from loki.contract.settings import Settings
from loki.contract.text import duration
from loki.providers.base import Adapter, Failure, FailureKind, Result, Turn
from loki.sandbox.child import Child
from loki.sandbox.spawning import SpawnSpec
from loki.sandbox.tree import ProcessTree
from loki.waiting import cancel, undisturbed


class WatchedTurn:
    def __init__(
        self, processes: ProcessTree, spec: SpawnSpec, user_spec: SpawnSpec, name: str, settings: Settings
    ) -> None:
        self._processes = processes
        self._spec = spec
        self._user_spec = user_spec
        self._name = name
        self._settings = settings
        self._children: list[Child] = []
        self._began = processes.clock.now()

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Child:
        return await self._spawn(self._spec, argv, env)

    async def spawn_outside(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Child:
        """Start a command of the user's own, with the user's PATH: the worktree's holds programs that agents wrote."""
        return await self._spawn(self._user_spec, argv, {"PATH": os.environ.get("PATH", os.defpath), **(env or {})})

    async def _spawn(self, spec: SpawnSpec, argv: Sequence[str], env: Mapping[str, str] | None) -> Child:
        # The program that was probed, not one of its name among the project's dependencies.
        program = argv[0] if "/" in argv[0] else shutil.which(argv[0]) or argv[0]
        spec = replace(spec, env={**spec.env, **(env or {})})
        child = await self._processes.spawn([program, *argv[1:]], spec, self._name)
        self._children.append(child)
        return child

    async def run(self, adapter: Adapter, turn: Turn) -> Result:
        """The turn's whole process tree is gone afterwards."""
        settings = self._settings
        time_is_up = self._began + settings.task_timeout
        working = asyncio.create_task(adapter.run(turn))
        try:
            if await self._processes.clock.until(working, lambda: min(self._silence_ends(), time_is_up)):
                return working.result()
        finally:
            await undisturbed(self._clear_up(working))
        if self._silence_ends() < time_is_up:
            why = f"The agent was silent for {duration(settings.idle_timeout)} (`idle_timeout`) and was stopped."
        else:
            why = f"The agent timed out after {duration(settings.task_timeout)} (`task_timeout`) and was stopped."
        return Result(failure=Failure(FailureKind.OTHER, why))

    def _silence_ends(self) -> float:
        last_heard = max([self._began, *(child.heard_at for child in self._children)])
        return last_heard + self._settings.idle_timeout

    async def _clear_up(self, working: asyncio.Task[Result]) -> None:
        await cancel(working)
        await asyncio.gather(*(child.end() for child in self._children))
