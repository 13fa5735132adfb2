"""Runs an adapter as the supervisor does: inside the fence, with an environment built from nothing."""

import asyncio
import json
import os
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest

from loki import LokiError, providers
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.providers.base import Turn
from loki.sandbox import fence
from loki.sandbox.rules import Rules
from loki.sandbox.spawning import SpawnSpec
from loki.sandbox.tree import ProcessTree
from tests.kit.clis import PINS

chosen_fence = cache(fence.choose)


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
        self.provider = provider
        self.root = root
        self.env = env
        self.configure(**settings)
        self.cwd = root / "worktree"
        self.checkout = root / "projects/checkout"
        self.temp = root / "temp"
        for folder in (self.cwd, self.checkout, self.temp):
            folder.mkdir(parents=True)
        self.writable = [self.cwd]
        self.sent = []
        """Each line that the CLI was sent."""

    def configure(self, **settings):
        self.settings = Settings(**settings)
        self.adapter = providers.load(Provider(self.provider), self.settings)
        has_fence = self.settings.sandbox.enabled and not no_fence()
        self.fence = chosen_fence(self.settings.sandbox.fence) if has_fence else None

    async def spawn(self, argv, env=None):
        rules = Rules(
            writable=[*self.writable, self.temp, *self.adapter.state_paths()],
            protected=self.adapter.protected_paths(),
            visible=[self.root, Path(sys.prefix)],
        )
        child = await self._start(argv, env, fence=self.fence, rules=rules)
        if argv[0] not in ("git", "bash"):  # those are a question about the checkout, and a hook
            self.child = child
            send = child.send

            def record(text):
                self.sent.append(text)
                send(text)

            child.send = record
        return child

    async def _start(self, argv, env=None, **fencing):
        env = {**self.env, "TMPDIR": str(self.temp), **(env or {})}
        return await self.family.spawn(argv, SpawnSpec(self.cwd, env, **fencing))

    def run(self, prompt="Do the task.", meanwhile=None, **options):
        """One turn. `meanwhile` is a coroutine function that runs beside it."""

        async def turn():
            places = {"checkout": self.checkout, "spawn_outside": self._start}
            given = Turn(prompt, self.cwd, self.temp, self.spawn, self.heard, self.inbox, **(places | options))
            beside = [meanwhile()] if meanwhile else []
            results = await asyncio.gather(self.adapter.run(given), *beside)
            return results[0]

        return self.drive(turn)

    def probe(self):
        return self.drive(lambda: self.adapter.probe(self._start, self.checkout))

    def environment(self):
        """Gives this process the environment of the CLI, for as long as the `with` block lasts."""
        return patch.dict(os.environ, {"HOME": os.environ["HOME"], **self.env}, clear=True)

    def drive(self, work):
        async def main():
            self.family = ProcessTree(os.urandom(6).hex())
            self.heard = Heard()
            self.inbox = asyncio.Queue()
            try:
                return await asyncio.wait_for(work(), 90)
            finally:
                await self.family.end()

        with self.environment():
            return asyncio.run(main())


@cache
def no_fence():
    """Why this machine has no fence, if it has none."""
    try:
        fence.choose()
    except LokiError as error:
        return error.cause
    return None


def put(path, content):
    """Write text or JSON to a file, and make its folders."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def mutants(value, rng):
    """Copies of `value` in which one part is missing or of another kind."""
    yield from rng.sample([None, True, -1, 1e308, float("nan"), 10**400, "x", [], [[]], {}], 7)
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {name: each for name, each in value.items() if name != key}
            for mutant in mutants(inner, rng):
                yield {**value, key: mutant}
    elif isinstance(value, list):
        for inner in value:
            for mutant in mutants(inner, rng):
                yield [mutant]


def each_cli():
    """Parameters for the newest and the oldest version of each CLI."""
    params = []
    for name, pin in PINS.items():
        params.append(pytest.param((name, None), id=name, marks=[pytest.mark.slow]))
        params.append(pytest.param((name, pin.oldest), id=f"{name}-oldest", marks=[pytest.mark.slow]))
    return params
