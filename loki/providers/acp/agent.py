"""What a probe and a turn of an ACP agent have in common."""

from loki import __version__
from loki.contract.text import one_line
from loki.providers.base import Failed, Failure, FailureKind
from loki.providers.rpc import Connection, Refused
from loki.providers.wire import Json, count, pick

AUTH_REQUIRED = -32000
_PROTOCOL_VERSION = 1


class Agent(Connection):
    """`authenticate` is never called: it may rewrite the user's settings."""

    log_in = "Run the custom agent by hand and log in."
    version: str | None = None

    async def greet(self) -> Json:
        client = {"name": "loki", "version": __version__}
        hello = {"protocolVersion": _PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": client}
        reply = await self.call("initialize", hello)
        if reply.get("protocolVersion") != _PROTOCOL_VERSION:
            message = f"{self.title} does not speak version {_PROTOCOL_VERSION} of the Agent Client Protocol."
            raise Failed(Failure(FailureKind.UNAVAILABLE, message, "Check `[custom] command` and `protocol`."))
        self.version = one_line(pick(str, reply, "agentInfo", "version"), 40) or None
        return reply

    async def examine(self) -> Failure | None:
        """Open a session and leave. That shows whether there is a login, and asks no model."""

        async def talk() -> str:
            await self.greet()
            await self.call("session/new", {"cwd": str(self.child.cwd), "mcpServers": []})
            return ""

        result = await self.conclude(talk())
        return result.failure

    def classify(self, refused: Refused) -> Failure:
        """The protocol has a code for a missing login only. Some agents pass on the HTTP status."""
        status = count(refused.data, "statusCode") or refused.code
        message = refused.failure.message
        if refused.code == AUTH_REQUIRED:
            return Failure(FailureKind.UNAVAILABLE, f"{self.title} is not logged in: {message}", self.log_in)
        if status in (401, 403):
            return Failure(FailureKind.UNAVAILABLE, message, self.log_in)
        if status == 429:
            return Failure(FailureKind.LIMIT, message)
        # opencode says only that the model's API failed. That is no fault of the task, whenever it happens.
        if status in range(500, 600) or refused.data.get("errorName") == "APIError":
            return Failure(FailureKind.TRANSIENT, message)
        return Failure(FailureKind.OTHER, message)
