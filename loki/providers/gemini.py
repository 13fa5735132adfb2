"""Gemini CLI, through the Agent Client Protocol."""

import asyncio
import os
import re
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import ClassVar

from loki.contract.base import now
from loki.contract.replies import ProviderHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.providers import acp
from loki.providers.base import Failure, FailureKind, Result, Spawn, Turn
from loki.providers.probing import Program, state_folder
from loki.providers.rpc import Failed, Refused
from loki.providers.wire import Json, amount, moment_after, parse, pick
from loki.sandbox.child import Child
from loki.sandbox.owner import MARKER

_PROGRAM = Program(Provider.GEMINI, "Gemini CLI", "@google/gemini-cli", oldest="0.72.0")
_ENV = {
    f"GEMINI_CLI_{MARKER}": "",  # only this prefix passes each of its filters
    "GEMINI_CLI_NO_RELAUNCH": "true",  # one process in place of two
    "GEMINI_PTY_INFO": "child_process",  # on a terminal, a command that reads stdin would wait for ever
    "GEMINI_SANDBOX": "false",  # the fence is the sandbox
    "NO_BROWSER": "true",
}
# Plan mode ends by changing the approval mode. A sub-agent's tokens are not reported.
_DENIED = ["enter_plan_mode", "exit_plan_mode", "invoke_agent"]
_EDITING = ["write_file", "replace"]
_POLICY = '[[rule]]\ntoolName = {}\ndecision = "deny"\npriority = 900\n'
_LOCK_SECONDS = 2
_LOGINS = {
    "oauth-personal": "your Google account",
    "gemini-api-key": "your Gemini API key (metered beyond its free tier)",
    "vertex-ai": "your Vertex AI project (metered)",
}

# The CLI's own notice, with the API's error. A thought of the model always starts with `**`.
_RETRY = re.compile(r"\[Retry (\d+)/\d+\] (.*)\. Retrying in (\d{1,6})s\.\.\.", re.S)
_FIRST_BACKOFF = 7  # seconds, with its jitter: a longer first wait is one that the API asked for
_NO_CREDIT = re.compile(r"credits are depleted|spend(ing)? cap\b|limit: 0(?!\.?\d)", re.I)
_PAY = "Add credit to the project or raise its spend cap, or name a model of your plan with `--model`."


class Gemini:
    reports_cost: ClassVar[bool] = False
    reports_tokens: ClassVar[bool] = True

    def __init__(self, settings: Settings) -> None:
        self._fenced = settings.sandbox.enabled

    def state_paths(self) -> list[Path]:
        return state_folder(_folder(), ["tmp", "history"])

    async def probe(self, spawn: Spawn) -> ProviderHealth:
        """It starts slowly, so `--version` is asked only to explain a failure."""
        method = _login_method()
        health = ProviderHealth(provider=Provider.GEMINI, ready=True, login=_LOGINS.get(method, f"your {method} login"))
        with suppress(OSError):
            await _Agent(_PROGRAM.title, await _start(spawn)).examine(health)
        known = _PROGRAM.of_version(health.version) if health.version else await _PROGRAM.health(spawn)
        return health if known.ready else known

    async def run(self, turn: Turn) -> Result:
        policy = turn.temp / "gemini-policy.toml"
        policy.write_text(_POLICY.format(_DENIED + _EDITING * turn.read_only))
        try:  # `--policy` would take the place of the user's own policies
            child = await _start(turn.spawn, f"--admin-policy={policy}", *[f"--model={turn.model}"] * bool(turn.model))
        except OSError as error:
            return Result(failure=_PROGRAM.unstartable(error))
        exchange = _Exchange(_PROGRAM.title, child, turn, self._fenced)
        return await exchange.conclude(exchange.talk())


def _folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"


def _login_method() -> str:
    """The one in the user's settings, or else the one that the environment implies."""
    with suppress(OSError):
        text = (_folder() / "settings.json").read_text(errors="replace")
        uncommented = re.sub(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', r"\1", text, flags=re.S)
        if found := re.search(r'"selectedType"\s*:\s*"([^"]+)"', uncommented):
            return found[1]
    implied = {
        "GOOGLE_GENAI_USE_GCA": "oauth-personal",
        "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai",
        "GEMINI_CLI_USE_COMPUTE_ADC": "compute-default-credentials",
        "CLOUD_SHELL": "compute-default-credentials",
    }
    return next((method for name, method in implied.items() if os.environ.get(name) == "true"), "gemini-api-key")


async def _start(spawn: Spawn, *options: str) -> Child:
    """`--skip-trust` leaves the repository's own settings and hooks unread. In `default` mode each change asks."""
    await _free_registry()
    # With no method in the settings, a conversation could be started but not loaded. The override is not saved.
    env = {**_ENV, "GEMINI_CLI_AUTH_OVERRIDE": _login_method()}
    return await spawn(["gemini", "--acp", "--skip-trust", "--approval-mode=default", *options], env)


async def _free_registry() -> None:
    """A live process holds this lock for milliseconds. One that a killed process left costs 13 seconds."""
    lock = _folder() / "projects.json.lock"
    with suppress(OSError):
        seen = lock.stat().st_ctime_ns
        await asyncio.sleep(min(max(seen / 1e9 + _LOCK_SECONDS - now().timestamp(), 0), _LOCK_SECONDS))
        if lock.stat().st_ctime_ns == seen:
            lock.rmdir()


class _Agent(acp.Agent):
    log_in = "Run `gemini` and choose a login, or set a valid GEMINI_API_KEY."

    def stray(self, line: str) -> None:
        if "visit the following URL to authorize" in line:  # and then it would wait for a code on stdin
            raise Failed(Failure(FailureKind.UNAVAILABLE, "Gemini CLI is not logged in to Google.", self.log_in))
        super().stray(line)

    def classify(self, refused: Refused) -> Failure:
        """One status has several causes, which only the API's words tell apart."""
        failure = super().classify(refused)
        code, message = refused.code, failure.message
        if code == 402 or _NO_CREDIT.search(message):
            return Failure(FailureKind.UNAVAILABLE, message, _PAY)
        if code in (404, 500) and re.search("not found|no longer available", message):  # the CLI turns 404 into 500
            return Failure(FailureKind.UNAVAILABLE, message, "Name a model that your account can use with `--model`.")
        if code == 400 and re.search("API.key", message, re.I):
            return Failure(FailureKind.UNAVAILABLE, message, self.log_in)
        if code == 400 and "exceeds the maximum number of tokens" in message:
            return Failure(FailureKind.CONTEXT, message)
        return replace(failure, resets_at=moment_after("(?:retry after|retry in|reset after)", message))


class _Exchange(_Agent, acp.Exchange):
    def updated(self, kind: str, update: Json) -> None:
        if kind == "usage_update":  # one for each reply, and all there is to go by if the prompt is cut short
            self.estimate += int(amount(update, "used") or 0)
            self.report()
        elif kind == "agent_thought_chunk":
            if pick(bool, update, "_meta", "retry"):  # the reply starts again
                self.chunks.clear()
            # While a tool runs, it is a web page that is retried.
            if not self.running and (retry := _RETRY.fullmatch(pick(str, update, "content", "text"))):
                self._retrying(int(retry[1]), retry[2], int(retry[3]))
        else:
            super().updated(kind, update)

    def _retrying(self, attempt: int, cause: str, seconds: int) -> None:
        """The CLI would go on for over three minutes. Only an odd reply, which has no status, is left to it."""
        if status := re.search(r"code\W{1,6}(\d{3})\b", cause):
            message = pick(str, parse(cause), "error", "message") or cause
            failure = self.classify(Refused("session/prompt", {"code": int(status[1]), "message": message}))
            if attempt == 1 and seconds > _FIRST_BACKOFF:
                failure = replace(failure, resets_at=failure.resets_at or now() + timedelta(seconds=seconds))
            raise Failed(failure)
        if attempt > 3 or re.search("fetch.failed", cause, re.I):
            raise Failed(Failure(FailureKind.TRANSIENT, f"The request to Gemini's API failed: {cause}."))
        self.listener.activity(f"retrying after {cause}")
