"""The adapter for Gemini CLI."""

import os
import tempfile
from pathlib import Path
from typing import ClassVar

from loki.contract.replies import ProviderHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.providers import logins
from loki.providers.base import Failed, Interactive, LoginNeeds, Result, Spawn, Turn
from loki.providers.folders import ensure
from loki.providers.gemini import config, home
from loki.providers.gemini.exchange import Agent, Exchange
from loki.providers.gemini.hooks import Hooks
from loki.providers.probing import Program
from loki.sandbox.child import Child
from loki.sandbox.owner import MARKER
from loki.waiting import offload

PROGRAM = Program(Provider.GEMINI, "Gemini CLI", "@google/gemini-cli", oldest_tested="0.61.0")
_ENV = {
    f"GEMINI_CLI_{MARKER}": "",  # only this prefix passes each of its filters
    "GEMINI_CLI_NO_RELAUNCH": "true",  # one process in place of two
    "GEMINI_CLI_TRUST_WORKSPACE": "true",  # or it would leave out the repository's settings, and all hooks
    "GEMINI_PTY_INFO": "child_process",  # on a terminal, a command that reads stdin would wait for ever
    "GEMINI_SANDBOX": "false",  # the fence is the sandbox
    "NO_BROWSER": "true",
}
_NO_SERVER = "loki-allows-none"  # an empty list would allow every MCP server
_LOGINS = {
    "oauth-personal": "your Google account",
    "gemini-api-key": "your Gemini API key (metered beyond its free tier)",
    "vertex-ai": "your Vertex AI project (metered)",
}


class Gemini:
    reports_cost: ClassVar[bool] = True
    reports_tokens: ClassVar[bool] = True
    caches_shared_text: ClassVar[bool] = False  # its system prompt names a folder of each process

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def state_paths(self) -> list[Path]:
        paths = [ensure(config.user_folder(), name) for name in home.CONVERSATIONS]
        mcp_logins = config.user_folder() / home.MCP_LOGINS
        if self._settings.agents.mcp and mcp_logins.exists():
            paths.append(mcp_logins)
        return paths

    def protected_paths(self) -> list[Path]:
        """Among its conversations the CLI keeps the programs that it has fetched, and what it is to remember."""
        conversations = ensure(config.user_folder(), "tmp/")
        return [ensure(conversations, "bin/"), *conversations.glob("*/memory")]

    def login_needs(self, checkout: Path | None = None) -> LoginNeeds:
        try:
            method = config.Config.read(None).login_method(dict(os.environ))
        except Failed:
            method = ""  # the turn will say why
        cloud = "google" if method in ("vertex-ai", "compute-default-credentials") else None
        return logins.needs([f"{prefix}*" for prefix in config.LOGIN_VARIABLES], cloud, os.environ)

    async def probe(self, spawn: Spawn, checkout: Path | None = None) -> ProviderHealth:
        """The CLI starts slowly, so `--version` is asked only if it does not greet."""
        health = ProviderHealth(provider=Provider.GEMINI, ready=True)
        try:
            found = config.Config.read(checkout)
        except Failed as failed:
            health = await PROGRAM.health(spawn)
            return PROGRAM.judge(health, failed.failure) if health.ready else health
        variables = await config.Variables.read(spawn, checkout, checkout)
        method = found.login_method({**variables.login, **os.environ})
        # Only the login is tried, so no hook or MCP server of the user's is started.
        bare = config.Config({**found.user, "hooksConfig": {"enabled": False}}, {}, found.system)
        with tempfile.TemporaryDirectory(prefix="loki-") as folder:
            policies = await offload(home.build, Path(folder), bare, method, self._settings)
            try:
                agent = Agent(PROGRAM.title, await _start(spawn, Path(folder), variables, [f"--policy={policies}"], []))
            except OSError:
                return await PROGRAM.health(spawn)
            failure = await agent.examine()
        health.version = agent.version
        if not agent.version:
            health = await PROGRAM.health(spawn)
        if not health.ready:
            return health
        health.login = _LOGINS.get(method, f"your {method} login")
        health.notices += PROGRAM.mcp_notices(found.mcp_servers(), self._settings.agents.mcp)
        health.notices += logins.address_notices(PROGRAM.title, variables.pinned)
        return PROGRAM.judge(health, failure)

    def interactive(self, conversation: str) -> Interactive:
        return Interactive(["gemini", "--resume", conversation], {})

    async def run(self, turn: Turn) -> Result:
        try:
            found = config.Config.read(turn.cwd)
        except Failed as failed:
            return Result(failure=failed.failure)
        variables = await config.Variables.read(turn.spawn, turn.cwd, turn.checkout)
        method = found.login_method({**variables.login, **os.environ})
        with tempfile.TemporaryDirectory(dir=turn.temp, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            policies = await offload(home.build, folder, found, method, self._settings)
            # `--admin-policy` would displace a company's `adminPolicyPaths`, and a system policy voids it.
            options = [f"--policy={policies}"]
            if turn.model:
                options.append(f"--model={turn.model}")
            if turn.attachments:  # `read_file`, its only way to see a picture, stays inside the workspace
                options.append(f"--include-directories={turn.attachments}")
            try:
                child = await _start(turn.spawn, folder, variables, options, self._settings.agents.mcp)
            except OSError as error:
                return Result(failure=PROGRAM.unstartable(error))
            return await Exchange(PROGRAM.title, child, turn, folder, Hooks(found, turn)).run()


async def _start(spawn: Spawn, folder: Path, variables: config.Variables, options: list[str], mcp: list[str]) -> Child:
    """Start the CLI with `folder` as its home. In `default` mode each change asks."""
    argv = ["gemini", "--acp", "--approval-mode=default", *options]
    argv += [f"--allowed-mcp-server-names={name}" for name in mcp or [_NO_SERVER]]
    return await spawn(argv, {**variables.login, **variables.pinned, **_ENV, "GEMINI_CLI_HOME": str(folder)})
