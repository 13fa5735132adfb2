"""One process of Gemini CLI: an ACP exchange, with the hooks, prices and errors that are particular to it."""

import re
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from loki.contract.base import now
from loki.contract.session import Usage
from loki.providers.acp import agent, calls, exchange
from loki.providers.base import Failed, Failure, FailureKind, Steer, Turn
from loki.providers.gemini.hooks import Hooks, tool_name
from loki.providers.gemini.transcript import Transcript
from loki.providers.prices import Estimate
from loki.providers.rpc import Refused
from loki.providers.wire import Json, count, moment_after, parse, pick, relative
from loki.sandbox.child import Child

# The CLI's own notice, with the API's error. A thought of the model always starts with `**`.
_RETRY = re.compile(r"\[Retry (\d+)/\d+\] (.*)\. Retrying in (\d{1,6})s\.\.\.", re.DOTALL)
_FIRST_BACKOFF = 7  # seconds, with its jitter: a longer first wait is one that the API asked for
_ODD_REPLIES = 3
_DENIED = re.compile(r'Tool execution for ".*" denied by policy')
_NO_CREDIT = re.compile(r"credits are depleted|spend(ing)? cap\b|limit: 0(?!\.?\d)", re.IGNORECASE)
_PAY = "Add credit to the project or raise its spend cap, or name a model of your plan with `--model`."


class Agent(agent.Agent):
    log_in = "Run `gemini` and choose a login, or set a valid GEMINI_API_KEY."

    def stray(self, line: str) -> None:
        if "visit the following URL to authorize" in line:  # and then it would wait for a code on stdin
            raise Failed(Failure(FailureKind.UNAVAILABLE, "Gemini CLI is not logged in to Google.", self.log_in))
        super().stray(line)

    def classify(self, refused: Refused) -> Failure:
        """One status has several causes, which only the API's words tell apart."""
        failure = super().classify(refused)
        status = refused.code
        message = failure.message
        if status == 402 or _NO_CREDIT.search(message):
            return Failure(FailureKind.UNAVAILABLE, message, _PAY)
        if status in (404, 500) and re.search("not found|no longer available", message):  # the CLI turns 404 into 500
            return Failure(FailureKind.UNAVAILABLE, message, "Name a model that your account can use with `--model`.")
        if status == 400 and re.search("API.key", message, re.IGNORECASE):
            return Failure(FailureKind.UNAVAILABLE, message, self.log_in)
        if status == 400 and "exceeds the maximum number of tokens" in message:
            return Failure(FailureKind.CONTEXT, message)
        return replace(failure, resets_at=moment_after("(?:retry after|retry in|reset after)", message))


class Exchange(Agent, exchange.Exchange):
    def __init__(self, title: str, child: Child, turn: Turn, home: Path, hooks: Hooks) -> None:
        super().__init__(title, child, turn)
        self._home = home
        self._hooks = hooks
        self._estimate = Estimate(turn)
        self._transcript: Transcript | None = None
        self._has_counted = False
        self._denied_ids: list[str] = []
        self._notifications = 0

    async def talk(self) -> str:
        try:
            return await super().talk()
        finally:
            self._read_transcript()
            self.refused += [self._describe_denied(call_id) for call_id in self._denied_ids]

    async def open(self) -> str:
        prompt = await super().open()
        self._transcript = Transcript(self._home, self.turn.cwd, self.session)
        self._transcript.new_replies()  # those of earlier turns
        started = await self._hooks.session_start(self.session)
        return f"{started.context}\n\n{prompt}" if started.context else prompt

    async def load(self, place: Json) -> None:
        Transcript(self._home, self.turn.cwd, self.session).prepare_to_load()
        await super().load(place)
        # Version 0.61 replays the history after it has replied. The replay is over when a request meets none of it.
        heard = None
        while heard != self._notifications:
            heard = self._notifications
            await self.call_if_known("_loki/ping", {})

    async def notified(self, method: str, params: Json) -> None:
        self._notifications += 1
        await super().notified(method, params)

    async def updated(self, kind: str, update: Json) -> None:
        if kind == "agent_thought_chunk":
            self._thought(update)
            return
        await super().updated(kind, update)
        if kind != "agent_message_chunk":
            self._read_transcript()

    async def reason_to_cancel(self, call: Json) -> str | None:
        """A rejected request would not tell the model why, so a hook's objection starts a further prompt."""
        self._read_transcript()
        self._estimate.keep_budget()
        if held_back := await super().reason_to_cancel(call):
            return held_back
        verdict = await self._hooks.before_tool(self.session, call)
        if not verdict.objection:
            return None
        step = calls.describe(call, self.turn.cwd)
        self.refused.append(step)
        self.listener.output(f"A hook blocked this: {verdict.objection}")
        self.loops.saw(step, None, verdict.objection)
        return f"A hook of the user's blocked your last tool call, so it has not run: {verdict.objection}"

    async def call_ended(self, call: Json) -> None:
        if self.is_cancelled:  # the call has not run
            return
        await super().call_ended(call)
        if call.get("status") == "completed":
            verdict = await self._hooks.after_tool(self.session, call)
            if said := verdict.objection or verdict.context:
                step = calls.describe(call, self.turn.cwd)
                self.turn.inbox.put_nowait(Steer("hook", f"After `{step}`, a hook of the user's says: {said}"))
        elif _DENIED.match(calls.printed_by(call)):
            self._denied_ids.append(pick(str, call, "toolCallId"))

    def count(self, reply: Json) -> None:
        """The totals with which a prompt ends count only if the transcript has told nothing about it."""
        self._read_transcript()
        if not self._has_counted:
            for model in pick(list, reply, "_meta", "quota", "model_usage"):
                sent = count(model, "token_count", "input_tokens")
                output = count(model, "token_count", "output_tokens")
                self._estimate.add(pick(str, model, "model"), Usage(input_tokens=sent, output_tokens=output))
        self._has_counted = False

    def _read_transcript(self) -> None:
        if self._transcript:
            for model, tokens in self._transcript.new_replies():
                self._has_counted = True
                self._estimate.add(model, tokens)

    def _describe_denied(self, call_id: str) -> str:
        call = self._transcript.failed_calls.get(call_id) if self._transcript else None
        if command := pick(str, call, "args", "command"):
            return f"$ {command}"
        path = relative(pick(str, call, "args", "file_path"), self.turn.cwd)
        return f"{tool_name({'toolCallId': call_id})} {path}".strip()

    def _thought(self, update: Json) -> None:
        if pick(bool, update, "_meta", "retry"):  # the reply starts again
            self.chunks.clear()
        retry = _RETRY.fullmatch(pick(str, update, "content", "text"))
        if retry and not self.running:  # while a tool runs, it is a web page that is retried
            self._retrying(int(retry[1]), retry[2], int(retry[3]))

    def _retrying(self, attempt: int, cause: str, seconds: int) -> None:
        """The CLI would go on for over three minutes. Only an odd reply, which has no status, is left to it."""
        if status := re.search(r"code\W{1,6}(\d{3})\b", cause):
            message = pick(str, parse(cause), "error", "message") or cause
            failure = self.classify(Refused("session/prompt", {"code": int(status[1]), "message": message}))
            if attempt == 1 and seconds > _FIRST_BACKOFF and not failure.resets_at:
                failure = replace(failure, resets_at=now() + timedelta(seconds=seconds))
            raise Failed(failure)
        if attempt > _ODD_REPLIES or re.search("fetch.failed", cause, re.IGNORECASE):
            raise Failed(Failure(FailureKind.TRANSIENT, f"The request to Gemini's API failed: {cause}."))
        self.listener.activity(f"retrying after {cause}")
