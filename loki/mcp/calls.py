"""Answers the calls of tools. One that takes long goes on in the background, since clients give up on a silent tool."""

import asyncio
import json
import os
from collections.abc import Sequence
from typing import Any

from mcp.types import CallToolResult, TextContent
from pydantic_core import to_json

from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.http import EventsRequest
from loki.contract.operations import Operation
from loki.contract.text import one_line
from loki.gateway.messages import Caller
from loki.gateway.service import Service
from loki.gateway.threads import in_thread
from loki.mcp.tools import EVENTS_PER_CALL, KEEP_WAITING
from loki.store.failures import as_user_error


class Calls:
    """The calls of one client."""

    def __init__(self, operations: Sequence[Operation], service: Service, caller: Caller, patience: float) -> None:
        """`patience` is how many seconds a call may take before it answers that it is pending."""
        self._operations = {operation.name: operation for operation in operations}
        self._service = service
        self._caller = caller
        self._patience = patience
        self._pending: dict[str, asyncio.Task[CallToolResult]] = {}

    async def answer(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        if name == KEEP_WAITING.name:
            call_id = str(arguments.get("pendingCall"))
            if call_id not in self._pending:
                return _failure(_no_such_call(call_id))
        else:
            call_id = os.urandom(4).hex()  # not a counter, which a restarted server would repeat
            self._pending[call_id] = asyncio.create_task(self._result(name, arguments))
        call = self._pending[call_id]
        await asyncio.wait([call], timeout=self._patience)
        if not call.done():
            return _still_pending(call_id)
        self._pending.pop(call_id, None)
        return call.result()

    async def _result(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        try:
            result = await self._carry_out(name, arguments)
            encoded = await in_thread(self._caller.encode, result)
        except Exception as error:
            return _failure(error)
        return _text(encoded.decode())

    async def _carry_out(self, name: str, arguments: dict[str, Any]) -> object:
        if name not in self._operations:
            raise LokiError(ErrorCode.NOT_FOUND, f"There is no tool `{one_line(name, 40)}`.", "List the tools.")
        operation = self._operations[name]
        self._caller.require_operation(operation)
        params = await in_thread(self._caller.parameters, operation, arguments)
        if isinstance(params, EventsRequest):
            return await self._service.past_events(params, EVENTS_PER_CALL)
        return await self._service.call(operation, params)


def _still_pending(call_id: str) -> CallToolResult:
    message = (
        "This has not finished, and goes on whether or not you wait. Do not repeat it: "
        f"`{KEEP_WAITING.name}` gives its result. Other tools work meanwhile."
    )
    return _text(json.dumps({"pendingCall": call_id, "message": message}))


def _no_such_call(call_id: str) -> LokiError:
    return invalid(
        f"There is no pending call `{one_line(call_id, 40)}`.",
        "Give the `pendingCall` of an answer whose result you have not had yet, or call `status`.",
    )


def _failure(error: Exception) -> CallToolResult:
    return _text(to_json(as_user_error(error).error).decode(), is_error=True)


def _text(text: str, is_error: bool = False) -> CallToolResult:
    return CallToolResult(content=[TextContent(text=text)], is_error=is_error)
