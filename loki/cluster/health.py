"""What `loki health --cluster` shows of each node."""

import asyncio
from pathlib import Path

from loki.cluster.carrier import Carrier
from loki.cluster.examining import Examination, examine_all
from loki.cluster.node import Unfit
from loki.contract.replies import NodeHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider


async def of_nodes(address: str, settings: Settings, providers: list[Provider], temp: Path) -> list[NodeHealth]:
    """Raises `NowhereToRun` if the cluster cannot be joined."""

    async def look_at(each: Examination) -> NodeHealth:
        found = await asyncio.gather(*map(each.probe, providers))
        await each.require(filter(None, [settings.provider]))
        if not any(health and health.ready for health in found):
            each.unfit = each.unfit or Unfit("No provider is ready there.")
        await each.hang_up()
        return each.health

    carrier = await Carrier.join(address, settings.cluster_lease, temp)
    try:
        return await asyncio.gather(*map(look_at, await examine_all(carrier, settings)))
    finally:
        await carrier.leave()
