"""Carries out operations. Most are one call of the `Client`; those that need more have a method here."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from loki import __version__
from loki.client import Client
from loki.contract.base import Input
from loki.contract.errors import LokiError, invalid
from loki.contract.events import Event
from loki.contract.http import ContextPreview, EventsRequest, SessionView
from loki.contract.operations import Operation
from loki.contract.replies import HealthResponse, ProviderFlags, ToolHealth
from loki.contract.session import SessionStatusResponse
from loki.gateway.scope import Scope
from loki.gateway.threads import SharedCalls, in_thread
from loki.store import lock

_HEALTH_SECONDS = 10
_RECENT_EVENTS = 50


class Service:
    """The operations of the registry, confined to one repository."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._client = Client(scope.root)
        self._shared = SharedCalls()
        self._prompting = asyncio.Lock()
        self._started_at = time.monotonic()
        self._probed: HealthResponse | None = None
        self._probed_at = 0.0
        self._own_methods: dict[str, Callable[..., Awaitable[object]]] = {
            "health": self._health,
            "prompt": self._prompt,
            "reset": self._reset,
            "view": self._view,
            "wait": self._wait,
        }

    async def call(self, operation: Operation, params: Input) -> object:
        """Carry out an operation, unless its parameters reach outside the scope."""
        params = await in_thread(self._scope.confine, params)
        arguments = {name: value for name, value in params if value is not None}
        if operation.name in self._own_methods:
            return await self._own_methods[operation.name](**arguments)
        return await in_thread(self._forward, operation.name, arguments)

    async def past_events(self, request: EventsRequest, limit: int) -> list[Event]:
        """Return the first of the requested events that have happened, for a caller who cannot take a stream."""
        request = await in_thread(self._scope.confine, request)
        return await in_thread(self._read_events, request, limit)

    def _read_events(self, request: EventsRequest, limit: int) -> list[Event]:
        events = self._client.events(request.session_id, types=request.types, after=request.after, tail=request.tail)
        return list(islice(events, limit))

    def _forward(self, name: str, arguments: dict[str, Any]) -> object:
        result = getattr(self._client, name)(**arguments)
        return list(result) if isinstance(result, Iterator) else result

    async def _wait(self, session_id: str | None = None) -> SessionStatusResponse:
        """However many wait for a session, they take one thread and one connection to its supervisor."""
        session = await in_thread(self._scope.session, session_id)
        return await self._shared.run(session.id, partial(self._client.wait, session.id))

    async def _prompt(self, **arguments: Any) -> SessionView:
        if "options" in arguments and arguments["options"].dry_run:
            raise invalid("`prompt` waits for the work, so it has no dry run.", "Leave out `dryRun`.")
        async with self._prompting:  # the first prompt starts a run, and the others join it
            started = await in_thread(self._client.prompt, **arguments)
        session = await in_thread(self._scope.session, started.session_id)
        while await in_thread(lock.is_held, session.lock):  # a shared wait may be that of the run before
            await self._wait(started.session_id)
        return await self._view(started.session_id)

    async def _reset(self, session_id: str | None = None) -> SessionView:
        if await in_thread(self._scope.latest_id):
            reply = await in_thread(self._client.reset, session_id)
            session_id = reply.session_id
        return await self._view(session_id)

    async def _view(self, session_id: str | None = None) -> SessionView:
        return await in_thread(self._read_view, session_id)

    def _read_view(self, session_id: str | None) -> SessionView:
        session_id = session_id or self._scope.latest_id()
        if session_id is None:
            nothing = ContextPreview(message_count=0, last_role=None)
            return SessionView(session=None, messages=[], tools=[], events=[], context_preview=nothing)
        context = self._client.context(session_id)
        last_role = context.messages[-1].role if context.messages else None
        return SessionView(
            session=self._client.status(session_id).session,
            messages=context.messages,
            tools=context.tools,
            events=list(self._client.events(session_id, tail=_RECENT_EVENTS)),
            context_preview=ContextPreview(message_count=len(context.messages), last_role=last_role),
        )

    async def _health(self) -> HealthResponse:
        """Over HTTP anyone may ask, so the providers' CLIs are probed only now and then."""
        if self._probed is None or time.monotonic() - self._probed_at > _HEALTH_SECONDS:
            self._probed = await self._shared.run("health", self._probe)
            self._probed_at = time.monotonic()
        current = {
            "uptime": round(time.monotonic() - self._started_at, 3),
            "active_session": await in_thread(self._live_id),
        }
        return self._probed.model_copy(update=current)

    def _probe(self) -> HealthResponse:
        try:
            return self._client.health()
        except LokiError as error:
            return HealthResponse(
                status="unhealthy",
                version=__version__,
                uptime=0,
                providers=ProviderFlags(**dict.fromkeys(ProviderFlags.model_fields, False)),
                active_session=None,
                details=[],
                tools=[ToolHealth(name="settings", ready=False, detail=error.cause, fix=error.next_step)],
            )

    def _live_id(self) -> str | None:
        return lock.live_session(self._scope.sessions)
