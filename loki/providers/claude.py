"""Claude Code, through its stream-json mode."""

import asyncio
import json
import os
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import ClassVar

from loki.contract.base import now
from loki.contract.replies import ProviderHealth
from loki.contract.session import Usage
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.providers import wire
from loki.providers.base import Failure, FailureKind, Result, Spawn, Turn
from loki.providers.probing import Program, ask, state_folder
from loki.providers.wire import Json, amount, pick
from loki.sandbox.child import Child

# Earlier versions give no cost per round, so that of a resumed conversation could not be told.
_PROGRAM = Program(Provider.CLAUDE, "Claude Code", "@anthropic-ai/claude-code", oldest="2.1.309")
_RETRIES = 4  # of an overload or a lost connection: about 8 seconds, where the CLI would take 3 minutes
_ENV = {
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # or an agent may end its turn to wait for one
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # a worktree shares that of the user's checkout
    "DISABLE_AUTOUPDATER": "1",
}
_READING = "Read,Grep,Glob"
_RUNNING = f"{_READING},Bash,WebFetch,WebSearch"
_VERBS = {"NotebookEdit": "edit", "Grep": "search", "Glob": "find", "WebFetch": "fetch", "Bash": "$"}
_SUBJECTS = ("command", "file_path", "notebook_path", "pattern", "url", "query")
_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_MODEL_TOKENS = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens")

_LOG_IN = "Log in with `claude auth login`, or set a valid ANTHROPIC_API_KEY."
_FIXES = {
    "authentication_failed": _LOG_IN,
    "billing_error": "Add credit to the account, or change to another with `claude auth login`.",
    "model_not_found": "Name a model that your account can use, such as `--model sonnet`.",
}


class Claude:
    reports_cost: ClassVar[bool] = True
    reports_tokens: ClassVar[bool] = True

    def __init__(self, settings: Settings) -> None:
        """Claude Code has no settings of its own in Loki."""

    def state_paths(self) -> list[Path]:
        folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        return state_folder(folder, ["projects", "session-env", "shell-snapshots"])

    async def probe(self, spawn: Spawn) -> ProviderHealth:
        health, answer = await asyncio.gather(_PROGRAM.health(spawn), ask(spawn, ["claude", "auth", "status"]))
        if not health.ready:
            return health
        status = wire.parse(answer.stdout) or {}
        if status.get("loggedIn") is False:
            health.ready, health.problem, health.fix = False, "Claude Code is not logged in.", _LOG_IN
        elif answer.error:
            health.ready, health.fix = False, "Run `claude doctor` to find out why."
            health.problem = f"`claude auth status` failed: {answer.error}"
        else:
            health.login = _login(status)
        return health

    async def run(self, turn: Turn) -> Result:
        try:
            child = await turn.spawn(_argv(turn), {**_ENV, "CLAUDE_CODE_TMPDIR": str(turn.temp)})
        except OSError as error:
            return Result(failure=_PROGRAM.unstartable(error))
        return await _Exchange(turn, child).run()


def _login(status: Json) -> str:
    if (cloud := pick(str, status, "apiProvider")) not in ("", "firstParty"):
        return f"your {cloud} account (metered)"
    if source := pick(str, status, "apiKeySource"):
        return f"the API key from {source} (metered)"
    if plan := pick(str, status, "subscriptionType"):
        return f"your Claude {plan.title()} subscription"
    logins = {"api_key": "an API key (metered)", "oauth_token": "the login token in your environment"}
    return logins.get(pick(str, status, "authMethod"), "your Claude login")


def _argv(turn: Turn) -> list[str]:
    options = {
        "input-format": "stream-json",
        "output-format": "stream-json",
        "settings": '{"disableAllHooks":true}',  # a repository's hooks would run with no trust step
        # Under `dontAsk`, Bash runs only what the CLI knows to be read-only, such as `git log`.
        "permission-mode": "dontAsk" if turn.read_only else "acceptEdits",
        "tools": f"{_READING},Bash" if turn.read_only else f"{_RUNNING},Edit,Write,NotebookEdit",
        "allowedTools": _READING if turn.read_only else _RUNNING,
        "add-dir": str(turn.temp),
        "resume": turn.conversation,
        "model": turn.model,
        "max-budget-usd": None if turn.budget is None else f"{max(turn.budget, 1e-6):.6f}",
    }
    if turn.schema is not None:  # the CLI refuses a `$schema` that names draft 2020-12
        options["json-schema"] = json.dumps({k: v for k, v in turn.schema.items() if k != "$schema"})
    # Partial messages are the only sign of life during a long reply, and carry its final token count.
    argv = ["claude", "-p", "--verbose", "--include-partial-messages", "--strict-mcp-config"]
    return argv + [word for name, value in options.items() if value for word in (f"--{name}", value)]


class _Exchange:
    """One process. A note that comes during its last reply starts another round, with its own result."""

    def __init__(self, turn: Turn, child: Child) -> None:
        self._turn, self._child, self._listener = turn, child, turn.listener
        self._meter = _Meter(resumed=turn.conversation is not None)
        self._over = asyncio.Event()
        self._notes: dict[str, str] = {}  # by the uuid that each was sent under
        self._unsettled: set[str] = set()
        self._started: list[str] = []  # notes that the next reply of the model will have seen
        self._opened = self._acknowledges = self._answered = False
        self._reply: str | None = None
        self._text = self._structured = self._error = ""
        self._resets_at: datetime | None = None
        self._failure: Failure | None = None

    async def run(self) -> Result:
        self._send(self._turn.prompt)
        reading, steering = asyncio.create_task(self._read()), asyncio.create_task(self._steer())
        try:
            await self._over.wait()
            steering.cancel()
            if self._failure:  # only a result tells the cost so far, and a CLI that is retrying has given none
                stop = {"subtype": "interrupt", "cancel_queued": True}
                wire.send(self._child, {"type": "control_request", "request_id": "stop", "request": stop})
            code = await self._child.finish()
            await reading
        finally:
            reading.cancel()
            steering.cancel()
        if stderr := self._child.stderr.strip():
            self._listener.output(stderr)
        if not (self._answered or self._failure):
            message = f"Claude Code exited with code {code} before it had answered. {stderr}"
            self._failure = Failure(FailureKind.OTHER, message.strip())
        return Result(self._structured or self._text, self._failure)

    def _send(self, text: str) -> str:
        id = str(uuid.uuid4())  # always a new one: the CLI silently drops any that it has seen
        self._unsettled.add(id)
        # Without `client_composed` the CLI would run a leading `/command` and inline each `@file`.
        message = {"role": "user", "content": text}
        wire.send(self._child, {"type": "user", "uuid": id, "client_composed": True, "message": message})
        return id

    async def _steer(self) -> None:
        while True:
            steer = await self._turn.inbox.get()
            if not self._over.is_set():
                self._notes[self._send(steer.text)] = steer.id

    async def _read(self) -> None:
        try:
            async for event in wire.objects(self._child, self._listener.output):
                if not self._failure:
                    self._take(event)
                elif event.get("type") == "result":
                    self._listener.spent(self._meter.price(event))
                if self._failure or (self._answered and not (self._acknowledges and self._unsettled)):
                    self._over.set()
        finally:
            self._over.set()

    def _take(self, event: Json) -> None:
        match event:
            case {"type": "stream_event", "event": {"type": "message_start", "message": dict(message)}}:
                self._replying(message)
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": dict(usage)}}:
                self._listener.spent(self._meter.count(self._reply or "", usage))
            case {"type": "assistant", "error": str(error)}:
                self._error = error
            case {"type": "assistant", "message": dict(message)}:
                self._replying(message)
                for block in pick(list, message, "content"):
                    self._show(block)
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    if printed := _printed(block):
                        self._listener.output(printed)
            case {"type": "command_lifecycle", "command_uuid": str(id), "state": state}:
                self._acknowledges = True
                if state == "started" and id in self._notes:
                    self._started.append(self._notes.pop(id))
                    self._answered = False
                elif state in ("completed", "cancelled"):
                    self._unsettled.discard(id)
            case {"type": "system", "subtype": "init"}:
                self._opened = True
                if id := pick(str, event, "session_id"):
                    self._listener.conversation(id)
                self._listener.tools([name for name in pick(list, event, "tools") if isinstance(name, str)])
            case {"type": "system", "subtype": "api_retry"}:
                self._retrying(event)
            case {"type": "system", "subtype": "model_fallback", "fallback_model": str(model)}:
                self._listener.activity(f"falling back to {model}")
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as limit}:
                at = amount(limit, "resetsAt")
                self._resets_at = datetime.fromtimestamp(at, UTC) if at else None
            case {"type": "result"}:
                self._conclude(event)

    def _replying(self, message: Json) -> None:
        """Receipts wait for a new reply: a request that the API refused has reached no model."""
        if (id := pick(str, message, "id")) != self._reply:
            self._reply, self._error = id, ""
            self._listener.accepted()
            while self._started:
                self._listener.delivered(self._started.pop(0))
        self._listener.spent(self._meter.count(id, pick(dict, message, "usage")))

    def _show(self, block: object) -> None:
        match block:
            case {"type": "text", "text": str(text)} if text.strip():
                self._text = text
                self._listener.activity(text)
            case {"type": "tool_use", "name": str(name), **rest} if name != "StructuredOutput":
                subject = next(filter(None, (pick(str, rest, "input", key) for key in _SUBJECTS)), "")
                for root in (self._turn.cwd, self._turn.cwd.resolve()):
                    subject = subject.removeprefix(f"cd {root} && " if name == "Bash" else f"{root}/")
                self._listener.activity(f"{_VERBS.get(name, name.lower())} {subject}".strip())

    def _retrying(self, event: Json) -> None:
        error, status = pick(str, event, "error"), amount(event, "error_status")
        attempt, delay = amount(event, "attempt") or 0, amount(event, "retry_delay_ms") or 0
        cause = f"HTTP {status} ({error})" if status else "no connection"
        if attempt == 1 and delay >= 1000:  # longer than the CLI's first back-off, so the API asked for it
            self._resets_at = self._resets_at or now() + timedelta(milliseconds=delay)
        failure = self._classify(error, status, f"The request to Claude's API failed: {cause}.")
        if failure.kind in (FailureKind.LIMIT, FailureKind.UNAVAILABLE):
            self._failure = failure
        elif attempt > _RETRIES:
            self._failure = Failure(FailureKind.TRANSIENT, failure.message)
        else:
            self._resets_at = None
            self._listener.activity(f"retrying after {cause}")

    def _conclude(self, event: Json) -> None:
        self._answered = True
        self._listener.spent(self._meter.price(event))
        text, reason = pick(str, event, "result"), pick(str, event, "terminal_reason")
        subtype = pick(str, event, "subtype")
        if not (event.get("is_error") is True or subtype.startswith("error")) and reason in ("", "completed"):
            self._listener.accepted()
            self._text = text or self._text
            if (structured := event.get("structured_output")) is not None:
                self._structured = json.dumps(structured, ensure_ascii=False)
            return
        errors = " ".join(map(str, pick(list, event, "errors")))
        message = errors or text or f"Claude Code ended with {reason or subtype or 'an error'}."
        if subtype == "error_max_budget_usd" or reason == "budget_exhausted":
            self._failure = Failure(FailureKind.BUDGET, message)
        elif reason == "prompt_too_long" or (self._turn.conversation and not self._opened):
            self._failure = Failure(FailureKind.CONTEXT, message)
        else:
            self._failure = self._classify(self._error, amount(event, "api_error_status"), message)

    def _classify(self, error: str, status: float | None, message: str) -> Failure:
        if error in _FIXES or status in (401, 403):
            return Failure(FailureKind.UNAVAILABLE, message, _FIXES.get(error, _LOG_IN))
        if error == "rate_limit" or status == 429:
            return Failure(FailureKind.LIMIT, message, resets_at=self._resets_at)
        if error in ("server_error", "overloaded") or (status or 0) >= 500:
            return Failure(FailureKind.TRANSIENT, message)
        return Failure(FailureKind.OTHER, message)


def _printed(block: object) -> str:
    if pick(str, block, "type") != "tool_result":
        return ""
    parts = [pick(str, part, "text") for part in pick(list, block, "content")]
    return pick(str, block, "content") or "\n".join(filter(None, parts))


class _Meter:
    """What this process has spent. Tokens come with each reply, their price only with a result."""

    def __init__(self, resumed: bool) -> None:
        self._closed = Usage()
        self._open = Usage()  # since the last result
        self._replies: dict[str, Json] = {}
        self._total = None if resumed else 0.0  # the CLI's running total includes earlier processes

    def count(self, reply: str, usage: Json) -> Usage:
        """Several events repeat the counts of one reply, some of them with stale values."""
        known = self._replies.setdefault(reply, {})
        self._open = self._open - _tokens([known], _TOKENS)
        known.update({key: max(known.get(key, 0), amount(usage, key) or 0) for key in _TOKENS})
        self._open = self._open + _tokens([known], _TOKENS)
        spent = self._open.model_copy(update={"unpriced_tokens": self._open.tokens})
        return spent + self._closed

    def price(self, result: Json) -> Usage:
        models = list(pick(dict, result, "model_usage_since_last_result").values())
        spent = max(
            _tokens(models, _MODEL_TOKENS),
            _tokens([result.get("usage")], _TOKENS),
            self._open,
            key=lambda usage: usage.tokens,
        )
        total = amount(result, "total_cost_usd")
        if models:
            spent = spent.model_copy(update={"cost_usd": sum(amount(model, "costUSD") or 0 for model in models)})
        elif total is not None and self._total is not None:
            spent = spent.model_copy(update={"cost_usd": max(total - self._total, 0)})
        else:
            spent = spent.model_copy(update={"unpriced_tokens": spent.tokens})
        self._total, self._open, self._replies = total, Usage(), {}
        self._closed = self._closed + spent
        return self._closed


def _tokens(reports: list[object], keys: tuple[str, ...]) -> Usage:
    fresh, stored, cached, output = (sum(int(amount(each, key) or 0) for each in reports) for key in keys)
    return Usage(input_tokens=fresh + stored, cached_tokens=cached, output_tokens=output)
