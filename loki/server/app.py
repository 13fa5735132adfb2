"""The routes: one for each operation of the registry."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from fastapi import FastAPI
from pydantic.alias_generators import to_snake
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Send

from loki.contract import export
from loki.contract.base import Input
from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.http import LATEST, EventsRequest
from loki.contract.operations import OPERATIONS, Operation
from loki.contract.replies import HealthResponse
from loki.contract.text import one_line
from loki.server import wire
from loki.server.access import Access, Guard
from loki.server.scope import Scope
from loki.server.service import Service
from loki.server.stream import Streams
from loki.server.threads import in_thread

Handler = Callable[[Request], Awaitable[Response]]


def create(scope: Scope, access: Access, closing: asyncio.Event) -> FastAPI:
    """Once `closing` is set, whoever still waits is told so."""
    app = FastAPI(
        openapi_url=None,  # the registry's document is served instead
        redirect_slashes=False,
        exception_handlers={404: _no_route, Exception: _bug},
        middleware=[
            Middleware(Guard, access.require_own_site),
            Middleware(CORSMiddleware, allow_origins=list(access.origins), allow_methods=["*"], allow_headers=["*"]),
            Middleware(Guard, access.require_token),
        ],
    )
    routes = _Routes(scope, access)
    handlers: dict[str, dict[str, Handler]] = {f"/{export.OPENAPI}": {"GET": _document}}
    for operation in OPERATIONS:
        path = operation.path.replace("{taskId}", "{taskId:path}")  # it may hold slashes
        handlers.setdefault(path, {})[operation.method] = partial(routes.handle, operation)
    for path, by_method in handlers.items():
        app.router.routes.append(Route(path, _Endpoint(by_method, closing)))
    return app


class _Endpoint:
    """All methods of one path, and the place where errors meet the caller."""

    def __init__(self, handlers: dict[str, Handler], closing: asyncio.Event) -> None:
        self._handlers, self._closing = handlers, closing

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        response = await self._respond(Request(scope, receive))
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        if not (handler := self._handlers.get("GET" if request.method == "HEAD" else request.method)):
            allowed = ", ".join(self._handlers)
            error = LokiError(ErrorCode.METHOD_NOT_ALLOWED, f"This path takes no {request.method}.", f"Use {allowed}.")
            return wire.failure(error, {"Allow": allowed})
        work, closed = asyncio.ensure_future(handler(request)), asyncio.ensure_future(self._closing.wait())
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


class _Routes:
    def __init__(self, scope: Scope, access: Access) -> None:
        self._scope, self._access = scope, access
        self._service, self._streams = Service(scope), Streams(scope.shelf)

    async def handle(self, operation: Operation, request: Request) -> Response:
        experimental, given = wire.opted_in(request), await wire.given(operation, request)
        params = await in_thread(lambda: self._parameters(operation, given, request.path_params, experimental))
        if isinstance(params, EventsRequest):
            return await self._streams.open(params, request.headers.get("last-event-id", ""), experimental)
        result = await self._service.call(operation.name, {name: value for name, value in params if value is not None})
        if isinstance(result, HealthResponse) and not self._access.has_token(request):
            result.details, result.tools = [], []  # they name logins and paths
        return wire.reply(await in_thread(lambda: wire.encode(result, experimental)))

    def _parameters(
        self, operation: Operation, given: dict[str, Any], path: dict[str, str], experimental: bool
    ) -> Input:
        """With the whole id of a session in scope. What the path says need not be repeated, and cannot be overruled."""
        said = {name: [given.pop(key) for key in (name, to_snake(name)) if key in given] for name in path}
        params = wire.parameters(operation, given | path, experimental)
        whole = dict(path)
        if (prefix := getattr(params, "session_id", None)) is not None:
            whole["sessionId"] = self._scope.session(None if path.get("sessionId") == LATEST else prefix).id
            params = params.model_copy(update={"session_id": whole["sessionId"]})
        for name, values in said.items():
            if any(value not in (None, path[name], whole[name]) for value in values):
                raise invalid(f"`{name}` differs from the one in the path.", "Give the same, or leave it out.")
        return params


async def _document(request: Request) -> Response:
    archive = await in_thread(lambda: export.load(wire.opted_in(request)))
    return wire.reply(archive["json"][export.OPENAPI].encode())


async def _no_route(request: Request, _: Exception) -> Response:
    cause = f"There is no route `{one_line(request.scope['path'], 80)}`."
    return wire.failure(LokiError(ErrorCode.NOT_FOUND, cause, f"`GET /{export.OPENAPI}` lists them."))


async def _bug(_: Request, error: Exception) -> Response:
    return wire.failure(error)
