"""Any agent that speaks the Agent Client Protocol, version 1."""

from dataclasses import replace
from typing import ClassVar

from loki import __version__
from loki.contract.replies import ProviderHealth
from loki.contract.session import Usage
from loki.contract.settings import Settings
from loki.contract.text import one_line
from loki.providers.base import Adapter, Failure, FailureKind, Result, Spawn, Steer, Turn
from loki.providers.command import Command
from loki.providers.rpc import Connection, Failed, Refused
from loki.providers.wire import Json, amount, pick, relative
from loki.sandbox.child import Child

_TITLE = "The custom agent"
_VERSION = 1
_AUTH_REQUIRED = -32000
_READING = ("read", "search", "think")
_CANCELLED = {"outcome": {"outcome": "cancelled"}}
_INTERRUPTED = "Your last tool call was held back to pass this on. It has not run: repeat it if it is still needed."


def custom(settings: Settings) -> Adapter:
    return Acp(settings) if settings.custom.protocol == "acp" else Command(settings)


class Acp(Command):
    reports_tokens: ClassVar[bool] = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._fenced = settings.sandbox.enabled

    async def probe(self, spawn: Spawn) -> ProviderHealth:
        health = await super().probe(spawn)
        if health.ready:
            await Agent(_TITLE, await spawn(self.argv)).examine(health)
        return health

    async def converse(self, turn: Turn, child: Child) -> Result:
        exchange = Exchange(_TITLE, child, turn, self._fenced)
        return await exchange.conclude(exchange.talk())


class Agent(Connection):
    """What a probe and a turn have in common. `authenticate` is never called: it may rewrite the user's settings."""

    log_in = "Run the custom agent by hand and log in."

    async def greet(self) -> Json:
        client = {"name": "loki", "version": __version__}
        hello = {"protocolVersion": _VERSION, "clientCapabilities": {}, "clientInfo": client}
        reply = await self.call("initialize", hello)
        if reply.get("protocolVersion") != _VERSION:
            message = f"{self.title} does not speak version {_VERSION} of the Agent Client Protocol."
            raise Failed(Failure(FailureKind.UNAVAILABLE, message, "Check `[custom] command` and `protocol`."))
        return reply

    async def examine(self, health: ProviderHealth) -> None:
        """Opening a session shows whether there is a login, and asks no model."""

        async def talk() -> str:
            health.version = one_line(pick(str, await self.greet(), "agentInfo", "version"), 40) or None
            await self.call("session/new", {"cwd": str(self.child.cwd), "mcpServers": []})
            return ""

        if failure := (await self.conclude(talk())).failure:
            health.ready, health.login, health.problem = False, None, failure.message
            health.fix = failure.fix or "Run it by hand to see why."

    def classify(self, refused: Refused) -> Failure:
        """The protocol has a code for a missing login only. Some agents pass on the HTTP status."""
        code, message = refused.code, refused.failure.message
        if code == _AUTH_REQUIRED:
            return Failure(FailureKind.UNAVAILABLE, f"{self.title} is not logged in: {message}", self.log_in)
        if code in (401, 403):
            return Failure(FailureKind.UNAVAILABLE, message, self.log_in)
        if code == 429:
            return Failure(FailureKind.LIMIT, message)
        return Failure(FailureKind.TRANSIENT if code in range(500, 600) else FailureKind.OTHER, message)


class Exchange(Agent):
    """One process. ACP cannot steer a prompt, so a note starts a further one.

    Cancelling is safe only while a request for permission is open: during a reply it may erase the prompt with all
    its steps, and during a command it kills that. So a note waits for such a request, or for the prompt's end.
    """

    def __init__(self, title: str, child: Child, turn: Turn, fenced: bool) -> None:
        super().__init__(title, child)
        self._turn, self.listener = turn, turn.listener
        # In the fence a reader's commands cannot write to the worktree.
        self._allowed = (*_READING, *["execute"] * fenced) if turn.read_only else None
        self._session = ""
        self._prompting = self._cancelled = False
        self._unheard: list[Steer] = []
        self._last = ""
        self._kinds: dict[str, None] = {}
        self._closed = Usage()
        self.running: dict[str, Json] = {}
        """The tool calls that have not ended, by id."""
        self.chunks: list[str] = []
        """The message that is coming in."""
        self.estimate = 0
        """The tokens of the current prompt, until its end gives the true counts."""

    async def talk(self) -> str:
        turn = self._turn
        await self._open()
        text, answers = turn.prompt, []
        while True:
            await self._prompt(text)
            answers += [self._last] * (not self._cancelled)
            if turn.inbox.empty():
                # The answer may stand before the reply to a late note.
                return "\n".join(answers) if turn.schema else self._last
            self._unheard = [turn.inbox.get_nowait() for _ in range(turn.inbox.qsize())]
            text = "\n\n".join([note.text for note in self._unheard] + [_INTERRUPTED] * self._cancelled)

    async def _open(self) -> None:
        turn = self._turn
        resumable = pick(bool, await self.greet(), "agentCapabilities", "loadSession")
        place: Json = {"cwd": str(turn.cwd), "mcpServers": []}
        if turn.conversation:
            try:
                await self.call("session/load", {"sessionId": turn.conversation, **place})
            except Refused as refused:
                if refused.code == _AUTH_REQUIRED:
                    raise
                raise Failed(replace(refused.failure, kind=FailureKind.CONTEXT)) from None
        self._session = turn.conversation or pick(str, await self.call("session/new", place), "sessionId")
        if resumable:
            self.listener.conversation(self._session)

    async def _prompt(self, text: str) -> None:
        if text.lstrip().startswith(("/", "$")):  # it would be run as a command
            text = f"Message:\n{text}"
        self._prompting, self._cancelled = True, False
        self.running.clear()
        try:
            prompt = [{"type": "text", "text": text}]
            reply = await self.call("session/prompt", {"sessionId": self._session, "prompt": prompt})
        finally:
            self._flush()
        self._closed += _tokens(pick(dict, reply, "usage")) or Usage(input_tokens=self.estimate)
        self.estimate = 0
        self.report()
        reason = pick(str, reply, "stopReason")
        if reason == "end_turn":
            self._replying()
        elif reason == "max_tokens":
            raise Failed(Failure(FailureKind.CONTEXT, f"The conversation has grown too long for {self.title}."))
        elif not self._cancelled:
            raise Failed(Failure(FailureKind.OTHER, f"{self.title} stopped early: {reason or 'it gave no reason'}."))

    def report(self) -> None:
        usage = self._closed + Usage(input_tokens=self.estimate)
        self.listener.spent(usage.model_copy(update={"unpriced_tokens": usage.tokens}))

    def stray(self, line: str) -> None:
        self.listener.output(line)

    def notified(self, method: str, params: Json) -> None:
        """A session that is loaded replays its history first."""
        if method == "session/update" and self._prompting and params.get("sessionId") == self._session:
            update = pick(dict, params, "update")
            self.updated(pick(str, update, "sessionUpdate"), update)

    def updated(self, kind: str, update: Json) -> None:
        if kind == "agent_message_chunk":
            self._replying()
            self.chunks.append(pick(str, update, "content", "text"))
        elif kind in ("tool_call", "tool_call_update"):
            call = self._call(update)
            if update.get("status") in ("completed", "failed"):
                del self.running[pick(str, update, "toolCallId")]
                for part in pick(list, call, "content"):
                    if printed := pick(str, part, "content", "text"):
                        self.listener.output(printed)

    def requested(self, method: str, params: Json) -> Json | None:
        if method != "session/request_permission":
            return None
        call = self._call(pick(dict, params, "toolCall"))
        if not (self._cancelled or self._turn.inbox.empty()):
            self._cancelled = True
            self.notify("session/cancel", {"sessionId": self._session})
        if self._cancelled:
            return _CANCELLED
        # Never `always`, which an agent may save in the user's settings.
        wanted = "allow_once" if self._allowed is None or call.get("kind") in self._allowed else "reject_once"
        for option in pick(list, params, "options"):
            if pick(str, option, "kind") == wanted:
                return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
        return _CANCELLED

    def _call(self, update: Json) -> Json:
        """All that is known of a tool call. Any of three messages may be the first about it."""
        id = pick(str, update, "toolCallId")
        if id not in self.running:
            self._replying()
            self._flush()
            kind, title = pick(str, update, "kind") or "other", pick(str, update, "title")
            self._kinds[kind] = None
            self.listener.tools(list(self._kinds))
            if path := next((pick(str, each, "path") for each in pick(list, update, "locations")), ""):
                self.listener.activity(f"{kind} {relative(path, self._turn.cwd)}")
            elif title:
                self.listener.activity(f"$ {title}" if kind == "execute" else title)
        call = self.running.setdefault(id, {})
        call.update({key: value for key, value in update.items() if value is not None})
        return call

    def _replying(self) -> None:
        """Receipts wait for a reply: a request that the API refused has reached no model."""
        self.listener.accepted()
        while self._unheard:
            self.listener.delivered(self._unheard.pop(0).id)

    def _flush(self) -> None:
        if (text := "".join(self.chunks)).strip():
            self._last = text
            self.listener.activity(text)
        self.chunks.clear()


def _tokens(usage: Json) -> Usage | None:
    sent, output, cached, stored, thought, total = (
        int(amount(usage, f"{key}Tokens") or 0)
        for key in ("input", "output", "cachedRead", "cachedWrite", "thought", "total")
    )
    if total and total < sent + output + cached:  # then `inputTokens` includes the cached ones
        sent = max(sent - cached, 0)
    counted = Usage(input_tokens=sent + stored, cached_tokens=cached, output_tokens=output + thought)
    return counted if counted.tokens else None
