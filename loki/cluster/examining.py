"""Finds out what a node has, and whether that is fit for a run."""

import asyncio
from collections.abc import Iterable

from loki.cluster.carrier import Carrier, Member
from loki.cluster.furnishing import for_nodes
from loki.cluster.node import Node, Unfit
from loki.contract.replies import NodeHealth, ProviderHealth, ToolHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.node import greeting
from loki.node.service import Service
from loki.workspace.base import NodeLost


class Examination:
    """It keeps what it has found, so that no provider is probed twice."""

    def __init__(self, member: Member, settings: Settings) -> None:
        self.member = member
        self.node: Node | None = None
        self.unfit: Unfit | None = None
        self._settings = for_nodes(settings)
        self._tools: list[ToolHealth] = []
        self._providers: dict[Provider, ProviderHealth] = {}

    async def begin(self, carrier: Carrier) -> Examination:
        """Start Loki on the node, and look at its git and its fence."""
        try:
            self.node = await Node.greet(carrier, self.member)
            self._tools = await self.node.call(Service.examine_tools, self._settings)
        except Unfit as unfit:
            self.unfit = unfit
        except NodeLost as lost:
            self.unfit = Unfit(str(lost))
        for tool in self._tools:
            if not tool.ready:
                self.unfit = self.unfit or Unfit(tool.detail, tool.fix)
        return self

    async def probe(self, provider: Provider) -> ProviderHealth | None:
        """None if the node cannot be asked."""
        if self.node and provider not in self._providers:
            try:
                self._providers[provider] = await self.node.call(Service.probe, provider, self._settings)
            except NodeLost as lost:
                self.unfit = self.unfit or Unfit(str(lost))
        return self._providers.get(provider)

    async def require(self, providers: Iterable[Provider]) -> None:
        """The node is unfit unless all of these are ready on it."""
        for health in await asyncio.gather(*map(self.probe, providers)):
            if health and not health.ready:
                self.unfit = self.unfit or Unfit(health.problem or f"{health.provider} is not ready.", health.fix)

    @property
    def verdict(self) -> str:
        """Say what is wrong with a node that is unfit, and what to do."""
        assert self.unfit
        return f"{self.unfit.problem} {self.unfit.fix or ''}".strip()

    @property
    def health(self) -> NodeHealth:
        unfit = self.unfit
        return NodeHealth(
            name=self.member.name,
            ready=not unfit,
            version=greeting.version() if self.node else unfit and unfit.version,
            seats=self.member.seats,
            free_seats=self.member.free,
            providers=sorted(self._providers.values(), key=lambda each: list(Provider).index(each.provider)),
            tools=self._tools,
            problem=unfit and unfit.problem,
            fix=unfit and unfit.fix,
        )

    async def hang_up(self) -> None:
        if self.node:
            await self.node.hang_up()


async def examine_all(carrier: Carrier, settings: Settings) -> list[Examination]:
    members = await carrier.members()
    return await asyncio.gather(*(Examination(member, settings).begin(carrier) for member in members))
