"""Runs an adapter as the engine does: inside the fence, with an environment built from nothing."""

import asyncio
import os
from collections import defaultdict
from pathlib import Path

from loki import providers
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.process import fence
from loki.process.child import Place
from loki.process.family import Family
from loki.providers.base import Turn


class Heard:
    """A listener that keeps the argument of each call, by method."""

    def __init__(self):
        self.calls = defaultdict(list)

    def __getattr__(self, method):
        return lambda value=None: self.calls[method].append(value)

    def __getitem__(self, method):
        return self.calls[method]


class Rig:
    def __init__(self, provider, root, env):
        self.provider, self.root, self.env = provider, root, env
        self.adapter = providers.load(Provider(provider), Settings())
        self.cwd, self.temp = root / "worktree", root / "temp"
        self.cwd.mkdir()
        self.temp.mkdir()

    def begin(self):
        self.family, self.heard, self.inbox = Family(os.urandom(6).hex()), Heard(), asyncio.Queue()

    async def spawn(self, argv, env=None):
        writable = [self.cwd, self.temp, Path("/dev"), *self.adapter.state_paths()]
        env = {**self.env, "TMPDIR": str(self.temp), **(env or {})}
        self.child = await self.family.spawn(argv, Place(self.cwd, env, None if fence.problem() else writable))
        return self.child

    def run(self, prompt="Do the task.", meanwhile=None, **options):
        """One turn. `meanwhile` is a coroutine function that runs beside it."""

        async def turn():
            given = Turn(prompt, self.cwd, self.temp, self.spawn, self.heard, self.inbox, **options)
            beside = [meanwhile()] if meanwhile else []
            return (await asyncio.gather(self.adapter.run(given), *beside))[0]

        return self._drive(turn)

    def probe(self):
        return self._drive(lambda: self.adapter.probe(self.spawn))

    def _drive(self, work):
        async def main():
            self.begin()
            try:
                return await asyncio.wait_for(work(), 60)
            finally:
                await self.family.end()

        return asyncio.run(main())


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)
