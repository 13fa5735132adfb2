"""JSON-RPC over a child's stdio, one message per line. Messages are handled in order, while a caller waits."""

import itertools
from collections.abc import Awaitable

from loki.providers import wire
from loki.providers.base import Failure, FailureKind, Result
from loki.providers.wire import Json, pick
from loki.sandbox.child import Child

_NO_SUCH_METHOD = -32601


class Failed(Exception):
    """Ends the exchange at once."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class Refused(Failed):
    """An error in reply to a request."""

    def __init__(self, method: str, error: Json) -> None:
        self.code = error.get("code")
        parts = (pick(str, error, "message"), pick(str, error, "data"), pick(str, error, "data", "details"))
        super().__init__(Failure(FailureKind.OTHER, " ".join(filter(None, parts)) or f"`{method}` was refused."))


class Connection:
    """A subclass overrides the handlers that it needs. A handler may raise `Failed`."""

    def __init__(self, title: str, child: Child) -> None:
        self.title, self.child = title, child
        self._incoming = wire.objects(child, self.stray)
        self._ids = itertools.count(1)

    def notified(self, method: str, params: Json) -> None:
        """A message that wants no reply."""

    def requested(self, method: str, params: Json) -> Json | None:
        """The reply to the child's request. None refuses it, so that none is ever left open."""
        return None

    def stray(self, line: str) -> None:
        """Output that is not JSON."""

    def classify(self, refused: Refused) -> Failure:
        """What an error means that nothing has caught."""
        return refused.failure

    def notify(self, method: str, params: Json | None = None) -> None:
        self._send({"method": method} | ({"params": params} if params else {}))

    def post(self, method: str, params: Json) -> int:
        """Send a request without waiting for its reply."""
        self._send({"id": (id := next(self._ids)), "method": method, "params": params})
        return id

    async def call(self, method: str, params: Json) -> Json:
        id = self.post(method, params)
        while "method" in (message := await self.receive()) or message.get("id") != id:
            pass
        if message.get("error") is not None:
            raise Refused(method, pick(dict, message, "error"))
        return pick(dict, message, "result")

    async def receive(self) -> Json:
        """Handle the next message."""
        if (message := await anext(self._incoming, None)) is None:
            code = await self.child.finish()
            why = f"{self.title} exited with code {code} before it had answered. {self.child.stderr}"
            raise Failed(Failure(FailureKind.OTHER, why.strip()))
        method, params = pick(str, message, "method"), pick(dict, message, "params")
        if method and "id" not in message:
            self.notified(method, params)
        elif method and (result := self.requested(method, params)) is not None:
            self._send({"id": message["id"], "result": result})
        elif method:
            error = {"code": _NO_SUCH_METHOD, "message": "Nobody can answer: this agent runs unattended."}
            self._send({"id": message["id"], "error": error})
        return message

    async def conclude(self, talk: Awaitable[str]) -> Result:
        """The outcome of `talk`, once the child has gone. One that may still be at work gets no time to go on."""
        try:
            text = await talk
        except Failed as failed:
            await self.child.end()
            return Result(failure=self.classify(failed) if isinstance(failed, Refused) else failed.failure)
        await self.child.finish()
        return Result(text)

    def _send(self, message: Json) -> None:
        wire.send(self.child, {"jsonrpc": "2.0", **message})
