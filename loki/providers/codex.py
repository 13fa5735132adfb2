"""Codex, through `codex app-server`."""

import asyncio
import os
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

from loki import __version__
from loki.contract.replies import ProviderHealth
from loki.contract.session import Usage
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.providers.base import Failure, FailureKind, Result, Spawn, Turn
from loki.providers.probing import Program, state_folder
from loki.providers.rpc import Connection, Failed, Refused
from loki.providers.strict import strict
from loki.providers.wire import Json, amount, moment_after, pick, relative
from loki.sandbox.child import Child
from loki.sandbox.owner import MARKER

_PROGRAM = Program(Provider.CODEX, "Codex", "@openai/codex", oldest="0.177.4")
_KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
_CONFIG = {
    "agents.enabled": False,  # sub-agents would spend tokens on threads of their own
    "allow_login_shell": False,  # a profile would replace the worktree's PATH
    "features.instant_interrupt": False,  # a note would cut a reply short, whose tokens are then never reported
    "features.skill_mcp_dependency_install": False,  # it writes to config.toml
    "features.unbounded_connection_retries": False,
}
_TOOLS = {
    "commandExecution": "shell",
    "fileChange": "apply_patch",
    "webSearch": "web_search",
    "imageView": "view_image",
}
_FROM_MODEL = {*_TOOLS, "agentMessage", "reasoning", "plan", "mcpToolCall"}
_TOKENS = ("inputTokens", "cachedInputTokens", "outputTokens")
_VERBS = {"add": "write", "delete": "delete"}

_LOG_IN = "Log in with `codex login`, or run `codex logout` and set a valid OPENAI_API_KEY."
_NO_CREDIT = ("Quota exceeded", "To use Codex with", "Your workspace is out of credits", "You hit your spend cap")
_PAY = "Add credit or raise the account's spend limit, or change to another with `codex login`."
_MODEL = "Name a model that your account can use with `--model`, or in Codex's config.toml."
_TRANSIENT = re.compile(r"serverOverloaded|internalServerError|\w+(Unavailable|ConnectionFailed|Disconnected|Attempts)")


class Codex:
    reports_cost: ClassVar[bool] = False
    reports_tokens: ClassVar[bool] = True

    def __init__(self, settings: Settings) -> None:
        self._fenced = settings.sandbox.enabled

    def state_paths(self) -> list[Path]:
        return state_folder(Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex"), ["sessions"])

    async def probe(self, spawn: Spawn) -> ProviderHealth:
        health = await _PROGRAM.health(spawn)
        if not health.ready:
            return health
        try:
            server = Connection(_PROGRAM.title, await spawn(["codex", "app-server"]))
            health.login = await _login(server) or _key_login()
            await server.child.finish()
        except Failed as failed:
            health.ready, health.problem = False, failed.failure.message
            health.fix = failed.failure.fix or "Run `codex` by hand to see why."
        return health

    async def run(self, turn: Turn) -> Result:
        try:
            exchange = _Exchange(turn, await turn.spawn(["codex", "app-server"]))
            if not await _login(exchange):
                # The app server reads no key from the environment, and would save the one that it is given.
                await exchange.child.finish()
                _key_login()
                argv = ["codex", "app-server", "-c", 'cli_auth_credentials_store="ephemeral"']
                exchange = _Exchange(turn, await turn.spawn(argv))
                await _login(exchange)
                await exchange.call("account/login/start", {"type": "apiKey", "apiKey": os.environ[_key_name()]})
        except OSError as error:
            return Result(failure=_PROGRAM.unstartable(error))
        except Failed as failed:
            return Result(failure=failed.failure)
        return await exchange.conclude(exchange.talk(self._fenced))


async def _login(server: Connection) -> str | None:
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
        case cloud:
            return f"your {cloud} account (metered)" if cloud else None


def _key_name() -> str:
    if name := next((name for name in _KEYS if os.environ.get(name, "").strip()), None):
        return name
    raise Failed(Failure(FailureKind.UNAVAILABLE, "Codex is not logged in.", _LOG_IN))


def _key_login() -> str:
    return f"the API key from {_key_name()} (metered)"


class _Exchange(Connection):
    """One process and one turn. Requests from the server are all refused: none comes where nothing needs approval."""

    def __init__(self, turn: Turn, child: Child) -> None:
        super().__init__(_PROGRAM.title, child)
        self._turn, self._listener = turn, turn.listener
        self._thread, *counted = (turn.conversation or "").split(" ")
        self._counted = [*map(int, counted)] or [0] * len(_TOKENS)
        self._turn_id: asyncio.Future[str] = asyncio.Future()
        self._ended: Json | None = None
        self._unheard: list[str] = []  # notes that the next reply of the model will have seen
        self._messages: list[str] = []
        self._tools: dict[str, None] = {}
        self._usage = Usage()
        self._resets_at: datetime | None = None

    async def talk(self, fenced: bool) -> str:
        turn = self._turn
        self._thread = await self._open(fenced)
        self._remember()
        # Here `cwd` moves a resumed thread. Given to `thread/start`, it would mark the project trusted in config.toml.
        params: Json = {"threadId": self._thread, "input": _input(turn.prompt), "cwd": str(turn.cwd)}
        steering = asyncio.create_task(self._steer())
        try:
            await self.call("turn/start", params | ({"outputSchema": strict(turn.schema)} if turn.schema else {}))
            while self._ended is None:
                await self.receive()
        finally:
            steering.cancel()
        if (status := pick(str, self._ended, "status")) != "completed":
            raise Failed(self._classify(pick(dict, self._ended, "error") or {"message": f"The turn ended {status}."}))
        self._replying()
        # The answer may stand before the reply to a late note.
        return "\n".join(self._messages if turn.schema else self._messages[-1:])

    async def _open(self, fenced: bool) -> str:
        turn = self._turn
        # Codex's own sandbox needs mounts, which the fence forbids.
        own_sandbox = turn.read_only and not fenced and await self._sandbox_works()
        params: Json = {
            "sandbox": "read-only" if own_sandbox else "danger-full-access",
            "approvalPolicy": "never",
            "model": turn.model,
            "config": {**_CONFIG, f"shell_environment_policy.set.{MARKER}": self.child.marker},
        }
        if not turn.conversation:
            return pick(str, await self.call("thread/start", params), "thread", "id")
        try:
            await self.call("thread/resume", params | {"threadId": self._thread, "excludeTurns": True})
        except Refused as refused:
            raise Failed(replace(refused.failure, kind=FailureKind.CONTEXT)) from None
        return self._thread

    async def _sandbox_works(self) -> bool:
        """Where it does not, every command fails, and yet the turn completes."""
        with suppress(Refused):
            ran = await self.call("command/exec", {"command": ["true"], "sandboxPolicy": {"type": "readOnly"}})
            return ran.get("exitCode") == 0
        return False

    async def _steer(self) -> None:
        """A note that comes too late is refused, and so gets no receipt."""
        ids = {"threadId": self._thread, "expectedTurnId": await self._turn_id}
        while steer := await self._turn.inbox.get():
            self.post("turn/steer", {**ids, "clientUserMessageId": steer.id, "input": _input(steer.text)})

    def stray(self, line: str) -> None:
        self._listener.output(line)

    def notified(self, method: str, params: Json) -> None:
        if params.get("threadId") not in (None, self._thread):
            return
        match method, params:
            case "turn/started", {"turn": {"id": str(id)}} if not self._turn_id.done():
                self._turn_id.set_result(id)
            case "item/started", {"item": {"type": str(kind)} as item} if kind in _FROM_MODEL:
                self._replying()
                self._show(kind, item)
            case "item/completed", {"item": dict(item)}:
                self._take(item)
            case "thread/tokenUsage/updated", {"tokenUsage": {"total": dict(total)}}:
                self._count(total)
            case "account/rateLimits/updated", {"rateLimits": dict(limits)}:
                full = [each for each in limits.values() if (amount(each, "usedPercent") or 0) >= 100]
                at = max((amount(each, "resetsAt") or 0 for each in full), default=0)
                self._resets_at = datetime.fromtimestamp(at, UTC) if at else None
            case "error", {"willRetry": True, "error": dict(error)}:
                self._retrying(error)
            case "turn/completed", _:
                self._ended = pick(dict, params, "turn")

    def _replying(self) -> None:
        """Receipts wait for a reply: a request that the API refused has reached no model."""
        self._listener.accepted()
        while self._unheard:
            self._listener.delivered(self._unheard.pop(0))

    def _show(self, kind: str, item: Json) -> None:
        if name := _TOOLS.get(kind) or pick(str, item, "tool"):
            self._tools[name] = None
            self._listener.tools(list(self._tools))
        if kind == "commandExecution":
            self._listener.activity(f"$ {_unwrapped(pick(str, item, 'command'))}")
        elif kind == "fileChange":
            for change in pick(list, item, "changes"):
                verb = _VERBS.get(pick(str, change, "kind", "type"), "edit")
                self._listener.activity(f"{verb} {relative(pick(str, change, 'path'), self._turn.cwd)}")
        elif name:
            self._listener.activity(f"{name} {pick(str, item, 'query')}".strip())

    def _take(self, item: Json) -> None:
        match item:
            case {"type": "userMessage", "clientId": str(id)}:
                self._unheard.append(id)
            case {"type": "agentMessage", "text": str(text)} if text.strip():
                self._listener.activity(text)
                if item.get("delivery") != "async":  # a question in passing, which nobody will answer
                    self._messages.append(text)
            case {"aggregatedOutput": str(printed)} if printed:
                self._listener.output(printed)

    def _count(self, total: Json) -> None:
        """The thread's total goes on from earlier processes, so the conversation's id says how much is counted.

        A reply is reported only once its command has ended. After a kill, that is when the thread is resumed.
        """
        counts = [int(amount(total, key) or 0) for key in _TOKENS]
        sent, cached, output = (max(new - old, 0) for new, old in zip(counts, self._counted, strict=True))
        self._counted = counts  # an overflow of the context sets them back to 0
        self._usage += Usage(input_tokens=max(sent - cached, 0), cached_tokens=cached, output_tokens=output)
        self._remember()
        self._listener.spent(self._usage.model_copy(update={"unpriced_tokens": self._usage.tokens}))

    def _remember(self) -> None:
        self._listener.conversation(" ".join([self._thread, *map(str, self._counted)]))

    def _retrying(self, error: Json) -> None:
        """Other retries run their course, since Codex falls back from WebSockets to HTTP only after them."""
        failure = self._classify(error)
        if failure.kind is FailureKind.LIMIT or _cause(error)[1] == 401:
            raise Failed(failure)
        self._listener.activity(f"retrying after {failure.message}")

    def _classify(self, error: Json) -> Failure:
        kind, status = _cause(error)
        message = pick(str, error, "additionalDetails") or pick(str, error, "message") or "Codex failed."
        if kind == "unauthorized" or status in (401, 403):
            return Failure(FailureKind.UNAVAILABLE, message, _LOG_IN)
        if message.startswith("Missing environment variable"):
            return Failure(FailureKind.UNAVAILABLE, message, "Set that variable.")
        # An empty account has the same code as a usage limit, but it will not reset.
        if kind.endswith("SpendLimitExceeded") or status == 402 or message.startswith(_NO_CREDIT):
            return Failure(FailureKind.UNAVAILABLE, message, _PAY)
        if kind == "modelNotFound" or status == 404 or "model is not supported" in message:
            return Failure(FailureKind.UNAVAILABLE, message, _MODEL)
        if kind.endswith("LimitExceeded") or status == 429 or message.startswith("rate limit exceeded"):
            return Failure(
                FailureKind.LIMIT, message, resets_at=moment_after("try again in", message) or self._resets_at
            )
        if kind == "contextWindowExceeded":
            return Failure(FailureKind.CONTEXT, message)
        transient = _TRANSIENT.fullmatch(kind) or message.startswith("stream disconnected")
        return Failure(FailureKind.TRANSIENT if transient else FailureKind.OTHER, message)


def _cause(error: Json) -> tuple[str, float | None]:
    """The code and HTTP status. `codexErrorInfo` is a string, or an object with one key."""
    for kind, details in pick(dict, error, "codexErrorInfo").items():
        return kind, amount(details, "httpStatusCode")
    return pick(str, error, "codexErrorInfo"), None


def _input(text: str) -> list[Json]:
    return [{"type": "text", "text": text}]


def _unwrapped(command: str) -> str:
    """What the model wrote, without the `sh -c` around it."""
    with suppress(ValueError):
        match shlex.split(command[:10_000]):  # its time grows with the square of a word's length
            case [_, "-c" | "-lc", inner] if len(command) <= 10_000:
                return inner
    return command
