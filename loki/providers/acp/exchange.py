"""One process of an ACP agent, from the prompt to its last message."""

from dataclasses import replace

from loki.contract.session import Usage
from loki.providers.acp import calls
from loki.providers.acp.agent import AUTH_REQUIRED, Agent
from loki.providers.base import Failed, Failure, FailureKind, Result, Steer, Turn
from loki.providers.loops import LoopWatch
from loki.providers.rpc import Refused
from loki.providers.wire import Json, pick
from loki.sandbox.child import Child

_CANCELLED = {"outcome": {"outcome": "cancelled"}}
_HELD_BACK = "Your last tool call was held back to pass this on. It has not run: repeat it if it is still needed."


class Exchange(Agent):
    """ACP cannot steer a prompt, so a note starts a further one.

    Cancelling is safe only while a request for permission is open: during a reply it may erase the prompt with all
    its steps, and during a command it kills that. So a note waits for such a request, or for the prompt's end.
    """

    def __init__(self, title: str, child: Child, turn: Turn) -> None:
        super().__init__(title, child)
        self.turn = turn
        self.listener = turn.listener
        self.loops = LoopWatch(turn.inbox)
        self.session = ""
        self.running: dict[str, Json] = {}
        """The tool calls that have not ended, by id."""
        self.chunks: list[str] = []
        """The message that is coming in."""
        self.refused: list[str] = []
        """The calls that the user's own rules or hooks have refused."""

        self._is_prompting = False
        self._why_cancelled: str | None = None
        self._unheard_notes: list[Steer] = []
        self._last_message = ""
        self._kinds: list[str] = []
        self._shown: set[str] = set()
        self._spent = Usage()

    @property
    def is_cancelled(self) -> bool:
        """Whether Loki has cancelled the current prompt."""
        return self._why_cancelled is not None

    async def run(self) -> Result:
        result = await self.conclude(self.talk())
        return replace(result, refused=tuple(dict.fromkeys(self.refused)))

    async def talk(self) -> str:
        inbox = self.turn.inbox
        text = await self.open()
        self.listener.prompted()
        answers = []
        while True:
            await self._prompt(text)
            if not self._why_cancelled:
                answers.append(self._last_message)
                if inbox.empty():
                    break
            self._unheard_notes = [inbox.get_nowait() for _ in range(inbox.qsize())]
            parts = [note.text for note in self._unheard_notes]
            if self._why_cancelled:
                parts.append(self._why_cancelled)
            text = "\n\n".join(parts)
        if self.turn.schema:  # the answer may stand before the reply to a late note
            return "\n".join(answers)
        return self._last_message

    async def open(self) -> str:
        """Start or load the session. Returns the text of the first prompt."""
        greeting = await self.greet()
        place: Json = {"cwd": str(self.turn.cwd), "mcpServers": []}
        if self.turn.conversation:
            self.session = self.turn.conversation
            await self.load(place)
        else:
            self.session = pick(str, await self.call("session/new", place), "sessionId")
        if pick(bool, greeting, "agentCapabilities", "loadSession"):
            self.listener.conversation(self.session)
        return self.turn.whole_prompt

    async def load(self, place: Json) -> None:
        try:
            await self.call("session/load", {"sessionId": self.session, **place})
        except Refused as refused:
            if refused.code == AUTH_REQUIRED:
                raise
            raise Failed(replace(refused.failure, kind=FailureKind.CONTEXT)) from None

    async def _prompt(self, text: str) -> None:
        if text.lstrip().startswith(("/", "$")):  # it would be run as a command
            text = f"Message:\n{text}"
        self._is_prompting = True
        self._why_cancelled = None
        self.running.clear()
        try:
            prompt = [{"type": "text", "text": text}]
            reply = await self.call("session/prompt", {"sessionId": self.session, "prompt": prompt})
        finally:
            self._flush()
        self.count(reply)
        reason = pick(str, reply, "stopReason")
        if reason == "end_turn":
            self._replying()
        elif reason == "max_tokens":
            raise Failed(Failure(FailureKind.CONTEXT, f"The conversation has grown too long for {self.title}."))
        elif not self._why_cancelled:
            raise Failed(Failure(FailureKind.OTHER, f"{self.title} stopped early: {reason or 'it gave no reason'}."))

    def count(self, reply: Json) -> None:
        """Report the tokens of a prompt that has ended. The protocol does not say which model they went to."""
        tokens = calls.tokens(pick(dict, reply, "usage"))
        self._spent += tokens + Usage(unpriced_tokens=tokens.tokens)
        self.listener.spent(self._spent)

    def stray(self, line: str) -> None:
        self.listener.output(line)

    async def notified(self, method: str, params: Json) -> None:
        """A session that is loaded replays its history first, which is left out."""
        if method == "session/update" and self._is_prompting and params.get("sessionId") == self.session:
            update = pick(dict, params, "update")
            await self.updated(pick(str, update, "sessionUpdate"), update)

    async def updated(self, kind: str, update: Json) -> None:
        if kind == "agent_message_chunk":
            self._replying()
            self.chunks.append(pick(str, update, "content", "text"))
        elif kind in ("tool_call", "tool_call_update"):
            call = self._merge(update)
            if update.get("status") in ("completed", "failed"):
                del self.running[pick(str, update, "toolCallId")]
                await self.call_ended(call)

    async def call_ended(self, call: Json) -> None:
        printed = calls.printed_by(call)
        if printed:
            self.listener.output(printed)
        arguments = [call.get("title"), call.get("locations"), call.get("rawInput"), calls.diffs_of(call)]
        self.loops.saw(calls.describe(call, self.turn.cwd), arguments, printed)

    async def requested(self, method: str, params: Json) -> Json | None:
        if method != "session/request_permission":
            return None
        call = self._merge(pick(dict, params, "toolCall"))
        if not self._why_cancelled:
            self._why_cancelled = await self.reason_to_cancel(call)
            if self._why_cancelled:
                self.notify("session/cancel", {"sessionId": self.session})
        if self._why_cancelled:
            return _CANCELLED
        # Never `always`, which an agent may save in the user's settings.
        for option in pick(list, params, "options"):
            if pick(str, option, "kind") == "allow_once":
                return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
        return _CANCELLED

    async def reason_to_cancel(self, call: Json) -> str | None:
        """What to tell the agent in place of running a call that it asks about, if anything."""
        return None if self.turn.inbox.empty() else _HELD_BACK

    def _merge(self, update: Json) -> Json:
        """All that is known of a tool call. Any of three messages may be the first about it."""
        call_id = pick(str, update, "toolCallId")
        if call_id not in self.running:
            self._replying()
            self._flush()
            self._shown.discard(call_id)
            kind = pick(str, update, "kind") or "other"
            if kind not in self._kinds:
                self._kinds.append(kind)
                self.listener.tools(list(self._kinds))
        call = self.running.setdefault(call_id, {})
        call.update({key: value for key, value in update.items() if value is not None})

        # An agent that streams a call's arguments announces it before it knows them.
        is_incomplete = call.get("status") == "pending" and "rawInput" in call
        if not is_incomplete and call_id not in self._shown:
            self._shown.add(call_id)
            if step := calls.describe(call, self.turn.cwd):
                self.listener.activity(step)
        return call

    def _replying(self) -> None:
        """Receipts wait for a reply: a request that the API refused has reached no model."""
        self.listener.accepted()
        while self._unheard_notes:
            self.listener.delivered(self._unheard_notes.pop(0).id)

    def _flush(self) -> None:
        text = "".join(self.chunks)
        self.chunks.clear()
        if text.strip():
            self._last_message = text
            self.listener.activity(text)
