"""One process of Codex, and one turn in it."""

import asyncio
from dataclasses import replace
from datetime import datetime

from loki.contract.session import Usage
from loki.contract.settings import Settings
from loki.providers.base import Failed, Failure, FailureKind, Result, Turn
from loki.providers.codex import errors, items, setup
from loki.providers.codex.strict import strict
from loki.providers.codex.thread import open_thread
from loki.providers.loops import LoopWatch
from loki.providers.prices import Estimate
from loki.providers.rpc import Connection
from loki.providers.wire import Json, amount, count, moment, pick
from loki.sandbox.child import Child

_TOTALS = ("inputTokens", "cachedInputTokens", "outputTokens")
_APPROVALS = ("item/commandExecution/requestApproval", "item/fileChange/requestApproval")


class Exchange(Connection):
    """A conversation's id is the thread's, followed by the thread's token totals as far as they are counted."""

    def __init__(self, title: str, child: Child, turn: Turn, settings: Settings) -> None:
        super().__init__(title, child)
        self._turn = turn
        self._settings = settings
        self._listener = turn.listener
        self._estimate = Estimate(turn)
        self._loops = LoopWatch(turn.inbox)

        self._thread_id, *counted = (turn.conversation or "").split(" ")
        self._counted = dict(zip(_TOTALS, map(int, counted), strict=False))
        self._model: str | None = None
        self._total_at_opening: Json | None = None
        self._skills: list[str] = []
        self._turn_id: asyncio.Future[str] = asyncio.Future()
        self._ended: Json | None = None

        self._unheard_notes: list[str] = []  # those that the next reply of the model will have seen
        self._messages: list[str] = []
        self._tools: list[str] = []
        self._refused: list[str] = []
        self._may_be_final = False  # whether the latest reply ends with a message
        self._has_shown_a_step = False  # since the last reply was counted
        self._running_items: set[str] = set()
        self._login_was_refused = False
        self._resets_at: datetime | None = None

    async def run(self) -> Result:
        result = await self.conclude(self._talk())
        refused = self._refused + items.forbidden_commands(self.child.stderr)
        return replace(result, refused=tuple(dict.fromkeys(refused)))

    async def _talk(self) -> str:
        turn = self._turn
        self._skills = await setup.skill_names(self, turn.cwd)
        thread = await open_thread(self, turn, self._settings, self._thread_id)
        self._thread_id = thread.id
        self._model = thread.model
        self._estimate.expect(thread.model)
        if self._total_at_opening:
            self._count(self._total_at_opening)
        self._remember()

        params: Json = {"threadId": thread.id, "input": items.text_input(turn.prompt, self._skills)}
        if turn.effort:
            params["effort"] = turn.effort
        if turn.schema:
            params["outputSchema"] = strict(turn.schema)
        steering = asyncio.create_task(self._steer())
        try:
            await self.call("turn/start", params)
            while self._ended is None:
                await self.receive()
        finally:
            steering.cancel()

        status = pick(str, self._ended, "status")
        if status != "completed":
            error = pick(dict, self._ended, "error") or {"message": f"The turn ended {status}."}
            raise Failed(errors.classify(error, self._resets_at))
        self._replying()
        if turn.schema:  # the answer may stand before the reply to a late note
            return "\n".join(self._messages)
        return self._messages[-1] if self._messages else ""

    async def _steer(self) -> None:
        """A note that comes too late is refused, and so gets no receipt."""
        ids = {"threadId": self._thread_id, "expectedTurnId": await self._turn_id}
        while True:
            note = await self._turn.inbox.get()
            text = items.text_input(note.text, self._skills)
            self.post("turn/steer", {**ids, "clientUserMessageId": note.id, "input": text})

    def stray(self, line: str) -> None:
        self._listener.output(line)

    async def requested(self, method: str, params: Json) -> Json | None:
        """Requests come only under a company's requirements. They are meant for a person, but for a named server."""
        if method in _APPROVALS:
            command = pick(str, params, "command")
            self._refused.append(items.command_step(command) if command else "an edit that needs approval")
            return {"decision": "decline"}
        is_tool_call = pick(str, params, "_meta", "codex_approval_kind") == "mcp_tool_call"
        if is_tool_call and params.get("serverName") in self._settings.agents.mcp:
            return {"action": "accept", "content": {}}
        return None

    async def notified(self, method: str, params: Json) -> None:
        if params.get("threadId") not in (None, self._thread_id):
            return
        match method, params:
            case "turn/started", {"turn": {"id": str(turn_id)}} if not self._turn_id.done():
                self._turn_id.set_result(turn_id)
                self._listener.prompted()
            case "item/started", {"item": {"type": str(kind)} as item} if kind in items.FROM_MODEL:
                self._begin(item)
            case "item/completed", {"item": dict(item)}:
                self._end(item)
            case "hook/completed", {"run": dict(run)}:
                self._hook_ran(run)
            case "thread/tokenUsage/updated", {"tokenUsage": {"total": dict(total)}}:
                self._count(total)
            case "model/rerouted", {"toModel": str(model)}:
                self._model = model
            case "account/rateLimits/updated", {"rateLimits": dict(limits)}:
                self._take_limits(limits)
            case "error", {"willRetry": True, "error": dict(error)}:
                self._retrying(error)
            case "turn/completed", _:
                self._ended = pick(dict, params, "turn")

    def _replying(self) -> None:
        """Receipts wait for a reply: a request that the API refused has reached no model."""
        self._login_was_refused = False
        self._listener.accepted()
        while self._unheard_notes:
            self._listener.delivered(self._unheard_notes.pop(0))

    def _begin(self, item: Json) -> None:
        self._replying()
        tool = items.tool_name(item)
        self._may_be_final = item.get("type") == "agentMessage"
        if not tool:
            return
        self._running_items.add(pick(str, item, "id"))
        if tool not in self._tools:
            self._tools.append(tool)
            self._listener.tools(list(self._tools))
        for step in items.steps(item, self._turn.cwd):
            self._listener.activity(step)

    def _end(self, item: Json) -> None:
        match item:
            case {"type": "userMessage", "clientId": str(note_id)}:
                self._unheard_notes.append(note_id)
            case {"type": "agentMessage", "text": str(text)} if text.strip():
                self._listener.activity(text)
                if item.get("delivery") != "async":  # a question in passing, which nobody will answer
                    self._messages.append(text)
            case _ if items.tool_name(item):
                self._running_items.discard(pick(str, item, "id"))
                self._has_shown_a_step = True
                printed = pick(str, item, "aggregatedOutput")
                if printed:
                    self._listener.output(printed)
                details = [item.get(key) for key in ("changes", "arguments", "result", "exitCode")]
                self._loops.saw(", ".join(items.steps(item, self._turn.cwd)), details, printed)

    def _hook_ran(self, run: Json) -> None:
        """A call that a hook blocks gets no item, so Codex does not tell which call it was."""
        said = " ".join(pick(str, entry, "text") for entry in pick(list, run, "entries"))
        if run.get("status") == "failed":
            self._listener.output(f"{pick(str, run, 'eventName')} hook: {said}")
        elif run.get("status") == "blocked" and run.get("eventName") == "preToolUse":
            step = f"a step that a hook blocked with: {said}"
            self._replying()
            self._may_be_final = False
            self._has_shown_a_step = True
            self._listener.output(step)
            self._refused.append(step)
            self._loops.saw(step, None, "")

    def _count(self, total: Json) -> None:
        """The thread's total goes on from earlier processes, and an overflow of the context sets it back to 0.

        A reply is reported only once its command has ended. After a kill, that is when the thread is resumed.
        """
        if self._model is None:  # the thread is being resumed, and its price is not known yet
            self._total_at_opening = total
            return
        totals = {key: count(total, key) for key in _TOTALS}
        added = {key: max(totals[key] - self._counted.get(key, 0), 0) for key in _TOTALS}
        self._counted = totals
        self._remember()
        cached = added["cachedInputTokens"]
        fresh = max(added["inputTokens"] - cached, 0)
        tokens = Usage(input_tokens=fresh, cached_tokens=cached, output_tokens=added["outputTokens"])
        self._estimate.add(self._model, tokens)
        if tokens.tokens:
            self._reply_counted()

    def _reply_counted(self) -> None:
        if not self._may_be_final:
            self._estimate.keep_budget()
        # A call that a rule forbids gets no item. Nor does a look at a command that still runs, which is no loop.
        if not (self._has_shown_a_step or self._running_items):
            self._loops.saw("a call that Codex rejects", None, "")
        self._may_be_final = False
        self._has_shown_a_step = False

    def _remember(self) -> None:
        totals = [str(self._counted.get(key, 0)) for key in _TOTALS]
        self._listener.conversation(" ".join([self._thread_id, *totals]))

    def _take_limits(self, limits: Json) -> None:
        used_up = [window for window in limits.values() if (amount(window, "usedPercent") or 0) >= 100]
        resets = [moment(window, "resetsAt") for window in used_up]
        self._resets_at = max(filter(None, resets), default=None)
        credits = pick(dict, limits, "credits")
        has_paid_credits = credits.get("hasCredits") is True and credits.get("unlimited") is not True
        if used_up and has_paid_credits and not self._settings.agents.extra_usage:
            raise Failed(Failure(FailureKind.LIMIT, errors.EXTRA_USAGE, resets_at=self._resets_at))

    def _retrying(self, error: Json) -> None:
        """Most retries run their course, since Codex falls back from WebSockets to HTTP only after them."""
        failure = errors.classify(error, self._resets_at)
        _, status = errors.cause(error)
        if failure.kind is FailureKind.LIMIT or (status == 401 and self._login_was_refused):
            raise Failed(failure)
        if status == 401:  # Codex may renew its token before it tries again
            self._login_was_refused = True
        self._listener.activity(f"retrying after {failure.message}")
