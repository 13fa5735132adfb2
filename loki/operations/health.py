"""Whether providers, git and the fence are ready. No probe makes a model request."""

import asyncio
import os
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from loki import __version__, providers
from loki.contract.errors import LokiError
from loki.contract.replies import HealthResponse, ProviderFlags, ProviderHealth, ToolHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.contract.text import one_line
from loki.repository import git
from loki.repository.repo import OLDEST_GIT, Repo
from loki.sandbox import fence
from loki.sandbox.child import Child, SpawnSpec
from loki.sandbox.tree import ProcessTree
from loki.store import config, lock
from loki.store.home import RepoSessions, config_file
from loki.store.secrets import Secrets

_PATIENCE = 30


async def probe(provider: Provider, settings: Settings, family: ProcessTree, folder: Path) -> ProviderHealth:
    children: list[Child] = []

    async def spawn(argv: Sequence[str], env: Mapping[str, str] | None = None) -> Child:
        place = SpawnSpec(folder, {**git.environment(), "TMPDIR": str(folder), **(env or {})})
        children.append(child := await family.spawn(argv, place))
        return child

    try:
        found = await asyncio.wait_for(providers.load(provider, settings).probe(spawn), _PATIENCE)
    except OSError as error:
        why = f"did not answer within {_PATIENCE} seconds" if isinstance(error, TimeoutError) else f"failed: {error}"
        problem = f"{provider} {why}."
        found = ProviderHealth(provider=provider, ready=False, problem=problem, fix="Run it by hand to see why.")
    finally:
        await asyncio.gather(*(child.end(0) for child in children))
    found.problem = found.problem and one_line(Secrets().conceal(found.problem), 400)  # no cut may split a secret
    found.fix = found.fix and found.fix.replace("your config.toml", str(config_file()))
    return found


def candidates(settings: Settings) -> list[Provider]:
    """In order of preference. `custom` counts only where the user has given it a command."""
    return [each for each in providers.REGISTRY if each is not Provider.CUSTOM or settings.custom.command]


def git_health(cwd: Path) -> ToolHealth:
    fix = f"Install git {'.'.join(map(str, OLDEST_GIT))} or later."
    try:
        version = Repo(cwd, cwd).git_version()
    except LokiError as error:
        return ToolHealth(name="git", ready=False, detail=error.cause, fix=fix)
    ready = version >= OLDEST_GIT
    detail = f"git {'.'.join(map(str, version))}" + " is too old." * (not ready)
    return ToolHealth(name="git", ready=ready, detail=detail, fix=None if ready else fix)


def fence_health(settings: Settings) -> ToolHealth:
    if not settings.sandbox.enabled:
        return ToolHealth(name="sandbox", ready=True, detail="The write fence is switched off.")
    if problem := fence.problem():
        fix = "Use a newer system, or run without it by passing `--no-sandbox`."
        return ToolHealth(name="sandbox", ready=False, detail=problem, fix=fix)
    return ToolHealth(name="sandbox", ready=True, detail="The write fence is available.")


def examine(cwd: Path, uptime: float) -> HealthResponse:
    tool = git_health(cwd)
    repo = Repo.find(cwd) if tool.ready else Repo(cwd, cwd / ".git")
    settings = config.load(repo.root, config.from_environment())
    wanted = list(dict.fromkeys([*candidates(settings), *filter(None, [settings.provider])]))

    async def probe_all() -> list[ProviderHealth]:
        family = ProcessTree(os.urandom(6).hex())
        with tempfile.TemporaryDirectory(prefix="loki-") as folder:
            return await asyncio.gather(*(probe(each, settings, family, Path(folder)) for each in wanted))

    with ThreadPoolExecutor(1) as thread:  # the caller may have an event loop of its own
        details = thread.submit(asyncio.run, probe_all()).result()
    ready = {each.provider for each in details if each.ready}
    tools = [tool, fence_health(settings)]
    usable = ready and all(each.ready for each in tools)
    return HealthResponse(
        status="unhealthy" if not usable else "healthy" if settings.provider in (None, *ready) else "degraded",
        version=__version__,
        uptime=round(uptime, 3),
        providers=ProviderFlags(**{name: name in ready for name in ProviderFlags.model_fields}),
        active_session=lock.live_session(RepoSessions.of(repo.git_dir)),
        details=details,
        tools=tools,
    )
