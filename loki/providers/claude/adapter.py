"""The adapter for Claude Code."""

import asyncio
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path
from typing import ClassVar

from loki.contract.replies import ProviderHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.providers import logins, wire
from loki.providers.base import Failure, FailureKind, Interactive, LoginNeeds, Result, Spawn, Turn
from loki.providers.claude import config, home, key_helper, launch
from loki.providers.claude.errors import LOG_IN
from loki.providers.claude.exchange import Exchange
from loki.providers.probing import Answer, Program, ask, in_folder
from loki.providers.wire import Json, pick

PROGRAM = Program(Provider.CLAUDE, "Claude Code", "@anthropic-ai/claude-code", oldest_tested="2.1.288")
_LOGINS = {"api_key": "an API key (metered)", "oauth_token": "the login token in your environment"}


class Claude:
    reports_cost: ClassVar[bool] = True
    reports_tokens: ClassVar[bool] = True
    caches_shared_text: ClassVar[bool] = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def state_paths(self) -> list[Path]:
        paths = home.state_paths()
        if config.cloud(config.environment()) == "aws":
            paths += logins.aws_caches()
        return paths

    def protected_paths(self) -> list[Path]:
        return home.protected_paths()

    def login_needs(self, checkout: Path | None = None) -> LoginNeeds:
        env = config.environment(checkout)
        return logins.needs(["ANTHROPIC_*", "CLAUDE_*"], config.cloud(env), env)

    async def probe(self, spawn: Spawn, checkout: Path | None = None) -> ProviderHealth:
        project = await config.Project.read(spawn, checkout, checkout)
        asking = ask(spawn, in_folder(checkout, ["claude", "auth", "status"]), project.login_variables)
        health, answer = await asyncio.gather(PROGRAM.health(spawn), asking)
        if not health.ready:
            return health
        health.login = _login(wire.parse(answer.stdout) or {})
        if (config.environment() | project.login_variables).get("ANTHROPIC_AUTH_TOKEN"):
            health.login = "the token from ANTHROPIC_AUTH_TOKEN (metered)"  # the CLI calls it a login token
        health.notices += PROGRAM.mcp_notices(project.mcp_servers, self._settings.agents.mcp)
        health.notices += logins.address_notices(PROGRAM.title, project.pinned)
        return PROGRAM.judge(health, _login_failure(answer))

    def interactive(self, conversation: str) -> Interactive:
        return Interactive(["claude", "--resume", conversation], {})

    async def run(self, turn: Turn) -> Result:
        project = await config.Project.read(turn.spawn, turn.cwd, turn.checkout)
        overriding = launch.overrides(project, self._settings)
        async with AsyncExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=turn.temp, ignore_cleanup_errors=True)))
            if project.key_helper and turn.spawn_outside:
                relay = key_helper.relayed(project.key_helper, turn.spawn_outside, turn, folder)
                overriding["apiKeyHelper"] = await stack.enter_async_context(relay)
            argv = launch.command(turn)
            argv += launch.file_options(turn, project, overriding, self._settings.agents.mcp, folder)
            try:
                child = await turn.spawn(argv, launch.environment(turn, self._settings))
            except OSError as error:
                return Result(failure=PROGRAM.unstartable(error))
            return await Exchange(turn, child, self._settings).run()


def _login_failure(answer: Answer) -> Failure | None:
    status = wire.parse(answer.stdout) or {}
    if status.get("loggedIn") is False:
        return Failure(FailureKind.UNAVAILABLE, "Claude Code is not logged in.", LOG_IN)
    if answer.error:
        return Failure(FailureKind.OTHER, f"`claude auth status` failed: {answer.error}")
    return None


def _login(status: Json) -> str:
    """Who pays, in words, by what `claude auth status` has printed."""
    cloud = pick(str, status, "apiProvider")
    if cloud not in ("", "firstParty"):
        return f"your {cloud} account (metered)"
    if source := pick(str, status, "apiKeySource"):
        return f"the API key from {source} (metered)"
    if plan := pick(str, status, "subscriptionType"):
        return f"your Claude {plan.title()} subscription"
    return _LOGINS.get(pick(str, status, "authMethod"), "your Claude login")
