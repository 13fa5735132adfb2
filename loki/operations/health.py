"""`loki health`: probes every provider, git and the fence, here or on the nodes of a cluster."""

import asyncio
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

from loki import __version__
from loki.contract.replies import HealthResponse, NodeHealth, ProviderFlags, ProviderHealth, ToolHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.health.agents import candidates, probe
from loki.health.tools import fence_health, git_health
from loki.repository.repo import Repo
from loki.sandbox.tree import ProcessTree
from loki.store import config, lock
from loki.store.home import RepoSessions


def examine(cwd: Path, uptime: float, cluster: str | None = None) -> HealthResponse:
    git = git_health(cwd)
    repo = Repo.find(cwd) if git.ready else Repo(cwd, cwd / ".git")
    settings = config.load(repo.root, config.from_environment(), {"cluster": cluster} if cluster else {})
    with ThreadPoolExecutor(1) as thread:  # the caller may have an event loop of its own
        details, nodes = thread.submit(asyncio.run, _probe_all(settings, repo.root)).result()
    on_nodes = [each for node in nodes or [] if node.ready for each in node.providers]
    ready = {each.provider for each in (*details, *on_nodes) if each.ready}
    tools = [git, fence_health(settings)]
    return HealthResponse(
        status=_status(settings, ready, tools),
        version=__version__,
        uptime=round(uptime, 3),
        providers=ProviderFlags(**{name: name in ready for name in ProviderFlags.model_fields}),
        active_session=lock.live_session(RepoSessions.of(repo.git_dir)),
        details=details,
        tools=tools,
        nodes=nodes,
    )


async def _probe_all(settings: Settings, checkout: Path) -> tuple[list[ProviderHealth], list[NodeHealth] | None]:
    """This machine's providers, or else the cluster's nodes."""
    wanted = candidates(settings)
    if settings.provider and settings.provider not in wanted:
        wanted.append(settings.provider)
    processes = ProcessTree(os.urandom(6).hex())
    with tempfile.TemporaryDirectory(prefix="loki-") as folder:
        if address := settings.cluster_address:
            from loki.cluster import health  # it loads all that a node runs

            return [], await health.of_nodes(address, settings, wanted, Path(folder))
        probes = [probe(each, settings, processes, Path(folder), checkout) for each in wanted]
        return await asyncio.gather(*probes), None


def _status(
    settings: Settings, ready: set[Provider], tools: list[ToolHealth]
) -> Literal["healthy", "degraded", "unhealthy"]:
    if not ready or not all(tool.ready for tool in tools):
        return "unhealthy"
    if settings.provider and settings.provider not in ready:
        return "degraded"
    return "healthy"
