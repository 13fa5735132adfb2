"""Whether git and the fence are ready."""

from pathlib import Path

from loki.contract.errors import LokiError
from loki.contract.replies import ToolHealth
from loki.contract.settings import Settings
from loki.repository.repo import OLDEST_GIT, Repo
from loki.sandbox import fence


def git_health(cwd: Path) -> ToolHealth:
    fix = f"Install git {_dotted(OLDEST_GIT)} or later."
    try:
        version = Repo(cwd, cwd).git_version()
    except LokiError as error:
        return ToolHealth(name="git", ready=False, detail=error.cause, fix=fix)
    if version < OLDEST_GIT:
        return ToolHealth(name="git", ready=False, detail=f"git {_dotted(version)} is too old.", fix=fix)
    return ToolHealth(name="git", ready=True, detail=f"git {_dotted(version)}")


def fence_health(settings: Settings) -> ToolHealth:
    if not settings.sandbox.enabled:
        return ToolHealth(name="sandbox", ready=True, detail="The fence is switched off.")
    try:
        chosen = fence.choose(settings.sandbox.fence)
    except LokiError as error:
        return ToolHealth(name="sandbox", ready=False, detail=error.cause, fix=error.next_step)
    return ToolHealth(name="sandbox", ready=True, detail=fence.describe(chosen))


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
