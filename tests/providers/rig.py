"""Runs an adapter as the engine does: inside the fence, with an environment built from nothing."""

import asyncio
import os
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

from loki import providers
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.providers.base import Turn
from loki.sandbox import fence
from loki.sandbox.child import SpawnSpec
from loki.sandbox.tree import ProcessTree


class Heard:
    """A listener that keeps the argument of each call, by method."""

    def __init__(self):
        self.calls = defaultdict(list)

    def __getattr__(self, method):
        return lambda value=None: self.calls[method].append(value)

    def __getitem__(self, method):
        return self.calls[method]


class Rig:
    def __init__(self, provider, root, env, **settings):
        self.provider, self.root, self.env = provider, root, env
        self.settings = Settings(**settings)
        self.adapter = providers.load(Provider(provider), self.settings)
        self.cwd, self.temp = root / "worktree", root / "temp"
        self.cwd.mkdir()
        self.temp.mkdir()
        self.writable = [self.cwd]
        self.sent = []
        """Each line that any of its children was sent."""

    def begin(self):
        self.family, self.heard, self.inbox = ProcessTree(os.urandom(6).hex()), Heard(), asyncio.Queue()

    async def spawn(self, argv, env=None):
        writable = [*self.writable, self.temp, Path("/dev"), *self.adapter.state_paths()]
        fenced = self.settings.sandbox.enabled and not fence.problem()
        env = {**self.env, "TMPDIR": str(self.temp), **(env or {})}
        self.child = await self.family.spawn(argv, SpawnSpec(self.cwd, env, writable if fenced else None))
        send = self.child.send
        self.child.send = lambda text: (self.sent.append(text), send(text))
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

        with patch.dict(os.environ, {"HOME": os.environ["HOME"], **self.env}, clear=True):
            return asyncio.run(main())


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def mutants(value, rng):
    """Copies of `value` in which one part is missing or of another kind."""
    yield from rng.sample([None, True, -1, 1e308, float("nan"), 10**400, "x", [], [[]], {}], 7)
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {name: each for name, each in value.items() if name != key}
            yield from ({**value, key: mutant} for mutant in mutants(inner, rng))
    elif isinstance(value, list):
        yield from ([mutant] for inner in value for mutant in mutants(inner, rng))
