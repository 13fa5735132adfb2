"""Whether a provider's CLI is installed, works and is logged in."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

from loki import providers
from loki.contract.replies import ProviderHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.contract.text import one_line
from loki.repository import git
from loki.sandbox.child import Child
from loki.sandbox.spawning import SpawnSpec
from loki.sandbox.tree import ProcessTree
from loki.store.home import config_file
from loki.store.secrets import Secrets

_PATIENCE = 30


async def probe(
    provider: Provider, settings: Settings, processes: ProcessTree, folder: Path, checkout: Path
) -> ProviderHealth:
    """The CLI runs in the scratch folder `folder`, and is asked about the settings that it has in `checkout`."""
    children: list[Child] = []

    async def spawn(argv: Sequence[str], env: Mapping[str, str] | None = None) -> Child:
        variables = {**git.environment(), "TMPDIR": str(folder), **(env or {})}
        child = await processes.spawn(argv, SpawnSpec(folder, variables))
        children.append(child)
        return child

    try:
        found = await asyncio.wait_for(providers.load(provider, settings).probe(spawn, checkout), _PATIENCE)
    except TimeoutError:
        found = _broken(provider, f"did not answer within {_PATIENCE} seconds")
    except OSError as error:
        found = _broken(provider, f"failed: {error}")
    finally:
        await asyncio.gather(*(child.end(0) for child in children))
    if found.problem:
        found.problem = one_line(Secrets().conceal(found.problem), 400)  # in this order, no cut splits a secret
    if found.fix:
        found.fix = found.fix.replace("your config.toml", str(config_file()))
    found.notices = [one_line(notice, 1000) for notice in found.notices]
    return found


def candidates(settings: Settings) -> list[Provider]:
    """The providers in order of preference. `custom` counts only where the user has given it a command."""
    return [each for each in providers.REGISTRY if each is not Provider.CUSTOM or settings.custom.command]


def _broken(provider: Provider, how: str) -> ProviderHealth:
    return ProviderHealth(
        provider=provider, ready=False, problem=f"{provider} {how}.", fix="Run it by hand to see why."
    )
