"""Carries out operations. Most are one `Client` call; those that need more have a method here."""

import asyncio
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from loki import __version__
from loki.client import Client
from loki.contract.errors import LokiError, invalid
from loki.contract.http import ContextPreview, SessionView
from loki.contract.replies import HealthResponse, ProviderFlags, StartSessionResponse, ToolHealth
from loki.contract.requests import StartOptions
from loki.contract.session import SessionStatusResponse
from loki.server.scope import Scope
from loki.server.threads import Shared, in_thread
from loki.store import lock

_HEALTH_SECONDS = 10
_RECENT_EVENTS = 50


class Service:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._client = scope, Client(scope.root)
        self._shared, self._prompting = Shared(), asyncio.Lock()
        self._born = time.monotonic()
        self._probed: tuple[float, HealthResponse] | None = None

    async def call(self, name: str, arguments: dict[str, Any]) -> object:
        """A `session_id` among the arguments is a whole id, and in scope."""
        if own := getattr(self, f"_do_{name}", None):
            return await own(**arguments)

        def forward() -> object:
            result = getattr(self._client, name)(**arguments)
            return list(result) if isinstance(result, Iterator) else result

        return await in_thread(forward)

    async def _do_start(self, **arguments: Any) -> StartSessionResponse:
        await in_thread(lambda: self._scope.require_spec(arguments.get("prd_path")))
        return await in_thread(lambda: self._client.start(**arguments))

    async def _do_preview(self, prd_path: str | None = None, options: StartOptions | None = None) -> object:
        await in_thread(lambda: self._scope.require_spec(prd_path))
        return await in_thread(lambda: self._client.preview(prd_path, options))

    async def _do_resume(self, session_id: str, **arguments: Any) -> StartSessionResponse:
        if "options" in arguments and arguments["options"].replan:
            await in_thread(lambda: self._scope.require_replan(session_id))
        return await in_thread(lambda: self._client.resume(session_id, **arguments))

    async def _do_wait(self, session_id: str) -> SessionStatusResponse:
        """However many wait for a session, they take one thread and one connection to its supervisor."""
        return await self._shared.run(session_id, lambda: self._client.wait(session_id))

    async def _do_prompt(self, **arguments: Any) -> SessionView:
        if "options" in arguments and arguments["options"].dry_run:
            raise invalid("This route waits for the work, so it has no dry run.", "Leave out `dryRun`.")
        async with self._prompting:  # the first starts a run, and the others join it
            started = await in_thread(lambda: self._client.prompt(**arguments))
        while await in_thread(self._active) == started.session_id:  # a shared wait may be that of the run before
            await self._do_wait(started.session_id)
        return await self._do_view(started.session_id)

    async def _do_reset(self, session_id: str | None = None) -> SessionView:
        if session_id := session_id or await in_thread(self._latest):
            await in_thread(partial(self._client.reset, session_id))
        return await self._do_view(session_id)

    async def _do_view(self, session_id: str | None = None) -> SessionView:
        return await in_thread(lambda: self._view(session_id or self._latest()))

    async def _do_health(self) -> HealthResponse:
        """Anyone may ask, so the providers' CLIs are probed only now and then."""
        if not self._probed or time.monotonic() - self._probed[0] > _HEALTH_SECONDS:
            probed = await self._shared.run("health", self._probe)
            self._probed = time.monotonic(), probed
        fresh = {"uptime": round(time.monotonic() - self._born, 3), "active_session": await in_thread(self._active)}
        return self._probed[1].model_copy(update=fresh)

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

    def _latest(self) -> str | None:
        return next((files.id for files in self._scope.shelf.sessions()), None)

    def _active(self) -> str | None:
        return lock.live_session(self._scope.shelf)

    def _view(self, session_id: str | None) -> SessionView:
        if session_id is None:
            nothing = ContextPreview(message_count=0, last_role=None)
            return SessionView(session=None, messages=[], tools=[], events=[], context_preview=nothing)
        context = self._client.context(session_id)
        messages = context.messages
        return SessionView(
            session=self._client.status(session_id).session,
            messages=messages,
            tools=context.tools,
            events=list(self._client.events(session_id, tail=_RECENT_EVENTS)),
            context_preview=ContextPreview(
                message_count=len(messages), last_role=messages[-1].role if messages else None
            ),
        )
