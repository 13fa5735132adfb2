"""JSON-RPC over a child's stdio, one message per line. Messages are handled in order, while a caller waits."""

import itertools
from collections.abc import Awaitable

from loki.providers import wire
from loki.providers.base import Failed, Failure, FailureKind, Result
from loki.providers.wire import Json, pick
from loki.sandbox.child import Child

_NO_SUCH_METHOD = -32601


class Refused(Failed):
    """An error in reply to a request."""

    def __init__(self, method: str, error: Json) -> None:
        self.code = error.get("code")
        self.data = pick(dict, error, "data")
        parts = [pick(str, error, "message"), pick(str, error, "data"), pick(str, self.data, "details")]
        message = " ".join(part for part in parts if part)
        super().__init__(Failure(FailureKind.OTHER, message or f"`{method}` was refused."))


class Connection:
    """A subclass overrides the handlers that it needs. A handler may raise `Failed`."""

    def __init__(self, title: str, child: Child) -> None:
        self.title = title
        self.child = child
        self._incoming = wire.objects(child, self.stray)
        self._ids = itertools.count(1)

    async def notified(self, method: str, params: Json) -> None:
        """Take a message that wants no reply."""

    async def requested(self, method: str, params: Json) -> Json | None:
        """Give the reply to the child's request. None refuses it, so that no request is ever left open."""
        return None

    def stray(self, line: str) -> None:
        """Take a line of output that is not JSON."""

    def classify(self, refused: Refused) -> Failure:
        """Say what an error means that nothing has caught."""
        return refused.failure

    def notify(self, method: str, params: Json | None = None) -> None:
        message: Json = {"method": method}
        if params:
            message["params"] = params
        self._send(message)

    def post(self, method: str, params: Json | None) -> int:
        """Send a request without waiting for its reply. Returns its id."""
        request_id = next(self._ids)
        self._send({"id": request_id, "method": method, "params": params})
        return request_id

    async def call(self, method: str, params: Json | None) -> Json:
        request_id = self.post(method, params)
        while True:
            message = await self.receive()
            if "method" not in message and message.get("id") == request_id:
                break
        if message.get("error") is not None:
            raise Refused(method, pick(dict, message, "error"))
        return pick(dict, message, "result")

    async def call_if_known(self, method: str, params: Json | None) -> Json:
        """Ask for what not every version has. A refusal gives an empty reply."""
        try:
            return await self.call(method, params)
        except Refused:
            return {}

    async def receive(self) -> Json:
        """Handle the next message, and return it."""
        message = await anext(self._incoming, None)
        if message is None:
            code = await self.child.finish()
            why = f"{self.title} exited with code {code} before it had answered. {self.child.stderr}"
            raise Failed(Failure(FailureKind.OTHER, why.strip()))
        method = pick(str, message, "method")
        params = pick(dict, message, "params")
        if method and "id" in message:
            self._reply(message["id"], await self.requested(method, params))
        elif method:
            await self.notified(method, params)
        return message

    async def conclude(self, talk: Awaitable[str]) -> Result:
        """The outcome of `talk`, once the child has gone. A child that may still be at work gets no time to go on."""
        try:
            text = await talk
        except Failed as failed:
            await self.child.end()
            if isinstance(failed, Refused):
                return Result(failure=self.classify(failed))
            return Result(failure=failed.failure)
        await self.child.finish()
        return Result(text)

    def _reply(self, request_id: object, result: Json | None) -> None:
        if result is None:
            error = {"code": _NO_SUCH_METHOD, "message": "Nobody can answer: this agent runs unattended."}
            self._send({"id": request_id, "error": error})
        else:
            self._send({"id": request_id, "result": result})

    def _send(self, message: Json) -> None:
        wire.send(self.child, {"jsonrpc": "2.0", **message})
