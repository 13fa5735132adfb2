"""The adapter for Codex."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from loki import __version__
from loki.contract.replies import ProviderHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.providers import logins
from loki.providers.base import Failed, Failure, FailureKind, Interactive, LoginNeeds, Result, Spawn, Turn
from loki.providers.codex import home, setup
from loki.providers.codex.errors import LOG_IN
from loki.providers.codex.exchange import Exchange
from loki.providers.folders import CliFolder
from loki.providers.probing import Program
from loki.providers.rpc import Connection
from loki.providers.wire import pick
from loki.sandbox.child import Child
from loki.waiting import offload

PROGRAM = Program(Provider.CODEX, "Codex", "@openai/codex", oldest_tested="0.160.0")
_KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")


class Codex:
    reports_cost: ClassVar[bool] = True
    reports_tokens: ClassVar[bool] = True
    caches_shared_text: ClassVar[bool] = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def state_paths(self) -> list[Path]:
        paths = self._folder().writable() + home.own_databases()
        if home.cloud() == "aws":
            paths += logins.aws_caches()
        return paths

    def protected_paths(self) -> list[Path]:
        return self._folder().protected()

    def _folder(self) -> CliFolder:
        return home.folder(uses_mcp=bool(self._settings.agents.mcp))

    def login_needs(self, checkout: Path | None = None) -> LoginNeeds:
        variables = ["CODEX_*", "OPENAI_*", *home.variables(self._settings.agents.mcp)]
        return logins.needs(variables, home.cloud(), os.environ)

    async def probe(self, spawn: Spawn, checkout: Path | None = None) -> ProviderHealth:
        health = await PROGRAM.health(spawn)
        if not health.ready:
            return health
        await offload(home.seed_databases)
        server = Connection(PROGRAM.title, await _start(spawn))
        result = await server.conclude(self._examine(server, checkout or server.child.cwd, health))
        return PROGRAM.judge(health, result.failure)

    async def _examine(self, server: Connection, checkout: Path, health: ProviderHealth) -> str:
        health.login = await _stored_login(server) or f"the API key from {_key_name()} (metered)"
        await setup.Policy.read(server)
        servers = await setup.mcp_servers(server, checkout, trusted=False)
        health.notices += PROGRAM.mcp_notices(servers.names, self._settings.agents.mcp)
        if untrusted := await setup.untrusted_hooks(server, checkout):
            health.notices.append(
                f"Codex skips {untrusted} of its hooks, which you have not trusted yet. Review them with `/hooks`."
            )
        return ""

    def interactive(self, conversation: str) -> Interactive:
        thread = conversation.split()[0]  # the token counts follow it
        # A shared server would keep the thread locked after the user has left, and would not have these variables.
        return Interactive(["codex", "resume", "--no-daemon", thread], home.environment())

    async def run(self, turn: Turn) -> Result:
        try:
            exchange = await _logged_in(turn.spawn, lambda child: Exchange(PROGRAM.title, child, turn, self._settings))
        except OSError as error:
            return Result(failure=PROGRAM.unstartable(error))
        except Failed as failed:
            return Result(failure=failed.failure)
        return await exchange.run()


async def _start(spawn: Spawn, *options: str) -> Child:
    return await spawn(["codex", "app-server", *options], home.environment())


async def _logged_in[Server: Connection](spawn: Spawn, connect: Callable[[Child], Server]) -> Server:
    """Start a server that has a login: its own, or else the key from the environment."""
    server = connect(await _start(spawn))
    if await _stored_login(server):
        return server
    await server.child.finish()
    key = os.environ[_key_name()]
    # The app server reads no key from the environment, and would save the one that it is given.
    server = connect(await _start(spawn, "-c", 'cli_auth_credentials_store="ephemeral"'))
    await _stored_login(server)
    await server.call("account/login/start", {"type": "apiKey", "apiKey": key})
    return server


async def _stored_login(server: Connection) -> str | None:
    """Greet the server, and learn which login of its own pays, if it has one."""
    await server.call("initialize", {"clientInfo": {"name": "loki", "version": __version__}})
    server.notify("initialized")
    found = await server.call("account/read", {})
    match pick(str, found, "account", "type"):
        case "chatgpt":
            return f"your ChatGPT {pick(str, found, 'account', 'planType').title()} subscription"
        case "apiKey":
            return "the API key from `codex login` (metered)"
        case "" if found.get("requiresOpenaiAuth") is False:
            return "the model provider in Codex's config.toml"
        case "":
            return None
        case cloud:
            return f"your {cloud} account (metered)"


def _key_name() -> str:
    for name in _KEYS:
        if os.environ.get(name, "").strip():
            return name
    raise Failed(Failure(FailureKind.UNAVAILABLE, "Codex is not logged in.", LOG_IN))
