"""One process of Claude Code, from the prompt to its last result."""

import asyncio
import json
import uuid
from datetime import datetime, timedelta

from loki.contract.base import now
from loki.contract.settings import Settings
from loki.providers import wire
from loki.providers.base import Failed, Failure, FailureKind, Result, Turn
from loki.providers.claude import config, errors
from loki.providers.claude.meter import Meter
from loki.providers.claude.tools import ToolCalls
from loki.providers.wire import Json, count, pick
from loki.sandbox.child import Child

_RETRIES = 4  # of an overload or a lost connection: about 8 seconds, where the CLI would take 3 minutes
_FIRST_BACKOFF_MS = 1000  # a first wait as long as this is one that the API asked for


class Exchange:
    """A note that comes during the last reply starts another round, with its own result."""

    def __init__(self, turn: Turn, child: Child, settings: Settings) -> None:
        self._turn = turn
        self._child = child
        self._settings = settings
        self._listener = turn.listener
        self._meter = Meter(resumed=turn.conversation is not None)
        self._tools = ToolCalls(turn, settings)
        self._over = asyncio.Event()

        self._notes_by_uuid: dict[str, str] = {}
        self._unsettled_uuids: set[str] = set()
        self._unheard_notes: list[str] = []  # those that the next reply of the model will have seen
        self._has_opened = False
        self._acknowledges = False
        self._has_answered = False

        self._reply_id: str | None = None
        self._text = ""
        self._structured = ""
        self._api_error = ""
        self._login_fix = errors.LOG_IN
        self._login_was_refused = False
        self._resets_at: datetime | None = None
        self._failure: Failure | None = None

    async def run(self) -> Result:
        self._send(self._turn.prompt)
        reading = asyncio.create_task(self._read())
        steering = asyncio.create_task(self._steer())
        try:
            await self._over.wait()
            steering.cancel()
            if self._failure:  # only a result tells the cost so far, and a CLI that is at work has given none
                stop = {"subtype": "interrupt", "cancel_queued": True}
                wire.send(self._child, {"type": "control_request", "request_id": "stop", "request": stop})
            code = await self._child.finish()
            await reading
        finally:
            reading.cancel()
            steering.cancel()
        stderr = self._child.stderr.strip()
        if stderr:
            self._listener.output(stderr)
        if not (self._has_answered or self._failure):
            message = f"Claude Code exited with code {code} before it had answered. {stderr}"
            self._failure = Failure(FailureKind.OTHER, message.strip())
        return Result(self._structured or self._text, self._failure, tuple(self._tools.refused))

    def _send(self, text: str) -> str:
        message_uuid = str(uuid.uuid4())  # always a new one: the CLI silently drops any that it has seen
        self._unsettled_uuids.add(message_uuid)
        message = {"role": "user", "content": text}
        # Without `client_composed` the CLI would run a leading `/command` and inline each `@file`.
        wire.send(self._child, {"type": "user", "uuid": message_uuid, "client_composed": True, "message": message})
        return message_uuid

    async def _steer(self) -> None:
        while True:
            note = await self._turn.inbox.get()
            if not self._over.is_set():
                self._notes_by_uuid[self._send(note.text)] = note.id

    async def _read(self) -> None:
        try:
            async for event in wire.objects(self._child, self._listener.output):
                self._account(event)
                if not self._failure:
                    try:
                        self._take(event)
                    except Failed as failed:
                        self._failure = failed.failure
                awaits_more = self._acknowledges and self._unsettled_uuids
                if self._failure or (self._has_answered and not awaits_more):
                    self._over.set()
        finally:
            self._over.set()

    def _account(self, event: Json) -> None:
        """Take what a result says was spent and refused, which counts even after a failure."""
        if event.get("type") == "result":
            self._listener.spent(self._meter.settle(event))
            self._tools.take_denials(event)

    def _take(self, event: Json) -> None:
        match event:
            case {"type": "stream_event", "event": {"type": "message_start", "message": dict(message)}}:
                self._replying(message)
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": dict(usage)}}:
                self._listener.spent(self._meter.count(self._reply_id or "", "", usage))
            case {"type": "assistant", "error": str(error)}:
                self._api_error = error
            case {"type": "assistant", "message": dict(message)}:
                self._replying(message)
                for block in pick(list, message, "content"):
                    self._take_block(block)
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    if pick(str, block, "type") == "tool_result":
                        self._tools.end(block)
            case {"type": "control_request", "request_id": request_id, "request": dict(request)}:
                self._answer(request_id, request)
            case {"type": "command_lifecycle", "command_uuid": str(message_uuid), "state": state}:
                self._track(message_uuid, state)
            case {"type": "system", "subtype": "init"}:
                self._opened(event)
            case {"type": "system", "subtype": "api_retry"}:
                self._retrying(event)
            case {"type": "system", "subtype": "model_fallback", "fallback_model": str(model)}:
                self._listener.activity(f"falling back to {model}")
            case {"type": "system", "subtype": "hook_response", "outcome": "error", "stderr": str(stderr)} if stderr:
                self._listener.output(f"{pick(str, event, 'hook_name')} hook: {stderr}")
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as limit}:
                self._limited(limit)
            case {"type": "result"}:
                self._conclude(event)

    def _opened(self, event: Json) -> None:
        self._has_opened = True
        has_own_sandbox = event.get("sandbox_enabled", config.company_wants_sandbox())  # older versions do not say
        if has_own_sandbox is True and self._settings.sandbox.enabled:
            raise Failed(errors.FORCED_SANDBOX)
        if event.get("apiKeySource") == "apiKeyHelper":
            self._login_fix = errors.MEND_HELPER
        if conversation := pick(str, event, "session_id"):
            self._listener.conversation(conversation)
        self._listener.tools(wire.strings(event, "tools"))
        self._listener.prompted()

    def _track(self, message_uuid: str, state: object) -> None:
        self._acknowledges = True
        if state == "started" and message_uuid in self._notes_by_uuid:
            self._unheard_notes.append(self._notes_by_uuid.pop(message_uuid))
            self._has_answered = False
        elif state in ("completed", "cancelled"):
            self._unsettled_uuids.discard(message_uuid)

    def _replying(self, message: Json) -> None:
        """Receipts wait for a new reply: a request that the API refused has reached no model."""
        reply_id = pick(str, message, "id")
        if reply_id != self._reply_id:
            self._reply_id = reply_id
            self._api_error = ""
            self._login_was_refused = False
            self._listener.accepted()
            while self._unheard_notes:
                self._listener.delivered(self._unheard_notes.pop(0))
        self._listener.spent(self._meter.count(reply_id, pick(str, message, "model"), pick(dict, message, "usage")))

    def _take_block(self, block: object) -> None:
        match block:
            case {"type": "text", "text": str(text)} if text.strip():
                self._text = text
                self._listener.activity(text)
            case {"type": "tool_use", **call}:
                self._tools.begin(call)

    def _answer(self, request_id: object, request: Json) -> None:
        """The CLI waits for a reply to each of its requests."""
        response: Json = {"subtype": "error", "error": "Nobody can answer: this agent runs unattended."}
        if request.get("subtype") == "can_use_tool":
            response = {"subtype": "success", "response": self._tools.answer(request)}
        wire.send(self._child, {"type": "control_response", "response": {**response, "request_id": request_id}})

    def _limited(self, limit: Json) -> None:
        self._resets_at = wire.moment(limit, "resetsAt")
        if limit.get("isUsingOverage") is True and not self._settings.agents.extra_usage:
            raise Failed(Failure(FailureKind.LIMIT, errors.EXTRA_USAGE, resets_at=self._resets_at))

    def _retrying(self, event: Json) -> None:
        error = pick(str, event, "error")
        status = count(event, "error_status")
        attempt = count(event, "attempt")
        delay = count(event, "retry_delay_ms")
        cause = f"HTTP {status} ({error})" if status else "no connection"
        if attempt == 1 and delay >= _FIRST_BACKOFF_MS and not self._resets_at:
            self._resets_at = now() + timedelta(milliseconds=delay)

        message = f"The request to Claude's API failed: {cause}."
        failure = errors.classify(error, status, message, self._login_fix, self._resets_at)
        if status == 401 and not self._login_was_refused:  # the CLI renews its token before it tries again
            self._login_was_refused = True
        elif failure.kind in (FailureKind.LIMIT, FailureKind.UNAVAILABLE):
            raise Failed(failure)
        elif attempt > _RETRIES:
            raise Failed(Failure(FailureKind.TRANSIENT, message))
        self._resets_at = None
        self._listener.activity(f"retrying after {cause}")

    def _conclude(self, event: Json) -> None:
        self._has_answered = True
        text = pick(str, event, "result")
        reason = pick(str, event, "terminal_reason")
        subtype = pick(str, event, "subtype")
        is_error = event.get("is_error") is True or subtype.startswith("error")
        if not is_error and reason in ("", "completed"):
            self._listener.accepted()
            self._text = text or self._text
            if event.get("structured_output") is not None:
                self._structured = json.dumps(event["structured_output"], ensure_ascii=False)
            return

        listed = " ".join(wire.strings(event, "errors"))
        message = listed or text or f"Claude Code ended with {reason or subtype or 'an error'}."
        if subtype == "error_max_budget_usd" or reason == "budget_exhausted":
            raise Failed(Failure(FailureKind.BUDGET, message))
        if reason == "prompt_too_long" or (self._turn.conversation and not self._has_opened):
            raise Failed(Failure(FailureKind.CONTEXT, message))
        status = count(event, "api_error_status")
        raise Failed(errors.classify(self._api_error, status, message, self._login_fix, self._resets_at))
