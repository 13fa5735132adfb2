"""The application: a route for each operation of the registry, behind the checks of who may call."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from pydantic.alias_generators import to_snake
from starlette import types as asgi
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from loki.contract import export
from loki.contract.base import Input
from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.http import LATEST, EventsRequest
from loki.contract.operations import OPERATIONS, Operation
from loki.contract.replies import HealthResponse
from loki.contract.text import one_line
from loki.gateway.messages import Caller
from loki.gateway.scope import Scope
from loki.gateway.service import Service
from loki.gateway.threads import in_thread
from loki.server import wire
from loki.server.access import Access, Checkpoint
from loki.server.stream import Streams

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


def create(scope: Scope, access: Access, closing: asyncio.Event) -> Starlette:
    """Build the application. Once `closing` is set, callers who still wait are told that the server is stopping."""
    operations = _Operations(scope, access)
    handlers: dict[str, dict[str, Handler]] = {f"/{export.OPENAPI}": {"GET": _openapi_document}}
    for operation in OPERATIONS:
        path = operation.path.replace("{taskId}", "{taskId:path}")  # a task id may hold slashes
        handlers.setdefault(path, {})[operation.method] = partial(operations.handle, operation)
    app = Starlette(
        routes=[Route(path, _Endpoint(by_method, closing)) for path, by_method in handlers.items()],
        exception_handlers={404: _no_route, Exception: _bug},
        middleware=[
            Middleware(Checkpoint, access.require_own_site),
            Middleware(CORSMiddleware, allow_origins=list(access.origins), allow_methods=["*"], allow_headers=["*"]),
            Middleware(Checkpoint, access.require_token),
        ],
    )
    app.router.redirect_slashes = False
    return app


class _Endpoint:
    """All methods of one path. This is where errors meet the caller."""

    def __init__(self, handlers: dict[str, Handler], closing: asyncio.Event) -> None:
        self._handlers = handlers
        self._closing = closing

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        request = Request(scope, receive)
        method = "GET" if request.method == "HEAD" else request.method
        if method in self._handlers:
            response = await self._respond(self._handlers[method], request)
        else:
            response = self._not_allowed(method)
        await response(scope, receive, send)

    async def _respond(self, handler: Handler, request: Request) -> Response:
        work = asyncio.create_task(handler(request))
        closed = asyncio.create_task(self._closing.wait())
        try:
            await asyncio.wait([work, closed], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise LokiError(ErrorCode.SERVER_STOPPING, "The server is stopping.", "See `loki status`.")
            return work.result()
        except Exception as error:
            return wire.failure(error)
        finally:
            work.cancel()
            closed.cancel()

    def _not_allowed(self, method: str) -> Response:
        allowed = ", ".join(self._handlers)
        error = LokiError(ErrorCode.METHOD_NOT_ALLOWED, f"This path takes no {method}.", f"Use {allowed}.")
        response = wire.failure(error)
        response.headers["Allow"] = allowed
        return response


class _Operations:
    """Answers the request for any operation."""

    def __init__(self, scope: Scope, access: Access) -> None:
        self._scope = scope
        self._access = access
        self._service = Service(scope)
        self._streams = Streams(scope)

    async def handle(self, operation: Operation, request: Request) -> Response:
        caller = wire.caller_of(request)
        caller.require_operation(operation)
        values = await wire.values_of(request, operation)
        params = await in_thread(self._parameters, operation, caller, values, request.path_params)
        if isinstance(params, EventsRequest):
            return await self._streams.open(params, request.headers.get("last-event-id", ""), caller)
        result = await self._service.call(operation, params)
        if isinstance(result, HealthResponse) and not self._access.has_token(request):
            result = result.model_copy(update={"details": [], "tools": [], "nodes": None})  # they name logins
        return wire.reply(await in_thread(caller.encode, result))

    def _parameters(self, operation: Operation, caller: Caller, values: dict[str, Any], path: dict[str, str]) -> Input:
        """Join the values and the path. What the path says need not be repeated, and cannot be overruled."""
        repeated = []
        for name in path:
            for key in (name, to_snake(name)):
                if key in values:
                    repeated.append((name, values.pop(key)))
        params = caller.parameters(operation, values | path, from_text=operation.method == "GET")

        resolved = dict(path)
        if "sessionId" in path:
            prefix = None if path["sessionId"] == LATEST else path["sessionId"]
            resolved["sessionId"] = self._scope.session(prefix).id
            params = params.model_copy(update={"session_id": resolved["sessionId"]})
        for name, value in repeated:
            if value not in (None, path[name], resolved[name]):
                raise invalid(f"`{name}` differs from the one in the path.", "Give the same, or leave it out.")
        return params


async def _openapi_document(request: Request) -> Response:
    archive = await in_thread(export.load, wire.caller_of(request).experimental)
    return wire.reply(archive["json"][export.OPENAPI].encode())


async def _no_route(request: Request, _: Exception) -> Response:
    cause = f"There is no route `{one_line(request.scope['path'], 80)}`."
    return wire.failure(LokiError(ErrorCode.NOT_FOUND, cause, f"`GET /{export.OPENAPI}` lists them."))


async def _bug(_: Request, error: Exception) -> Response:
    return wire.failure(error)
