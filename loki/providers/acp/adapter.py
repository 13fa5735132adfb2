"""The adapter for the `custom` provider."""

from pathlib import Path
from typing import ClassVar

from loki.contract.replies import ProviderHealth
from loki.contract.settings import Settings
from loki.providers.acp.agent import Agent
from loki.providers.acp.exchange import Exchange
from loki.providers.base import Adapter, Result, Spawn, Turn
from loki.providers.command import Command
from loki.sandbox.child import Child

_TITLE = "The custom agent"


def custom(settings: Settings) -> Adapter:
    return Acp(settings) if settings.custom.protocol == "acp" else Command(settings)


class Acp(Command):
    reports_tokens: ClassVar[bool] = True

    async def probe(self, spawn: Spawn, checkout: Path | None = None) -> ProviderHealth:
        health = await super().probe(spawn)
        if not health.ready:
            return health
        agent = Agent(_TITLE, await spawn(self.argv))
        failure = await agent.examine()
        health.version = agent.version
        if failure:
            health.ready = False
            health.login = None
            health.problem = failure.message
            health.fix = failure.fix or "Run it by hand to see why."
        return health

    async def converse(self, turn: Turn, child: Child) -> Result:
        return await Exchange(_TITLE, child, turn).run()
