"""The server's life: it binds, says where, and leaves promptly when told to."""

import asyncio
import os
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from loki.contract.errors import LokiError, invalid
from loki.contract.replies import ServeResponse
from loki.contract.text import one_line
from loki.gateway.scope import Scope
from loki.server import app
from loki.server.access import Access, find_token, origin_of

_GRACE_SECONDS = 0.5
"""How long requests that are under way may still take. A reader that takes no bytes gets twice that."""


def listen(cwd: Path, host: str, port: int, origins: list[str], announce: Callable[[ServeResponse], object]) -> None:
    """Serve until a signal comes, which is then raised again."""
    scope = Scope(cwd)
    admitted = [origin_of(origin) for origin in origins]
    token, token_file = find_token()
    closing = asyncio.Event()
    config = uvicorn.Config(
        app.create(scope, Access(token, host, admitted), closing),
        ws="none",
        lifespan="off",
        proxy_headers=False,
        log_level="critical",  # bugs go to the crash log
        timeout_graceful_shutdown=round(2 * _GRACE_SECONDS),
    )
    with _bind(host, port) as listener:
        address = f"[{host}]" if ":" in host else host
        bound_port = listener.getsockname()[1]
        shown_file = str(token_file) if token_file else None
        announce(ServeResponse(url=f"http://{address}:{bound_port}", token_file=shown_file))
        _Server(config, closing).run([listener])


class _Server(uvicorn.Server):
    """Uvicorn's server, which sets `closing` shortly after it is told to stop."""

    def __init__(self, config: uvicorn.Config, closing: asyncio.Event) -> None:
        super().__init__(config)
        self._closing = closing

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._closing.set)
        await super().shutdown(sockets)


def _bind(host: str, port: int) -> socket.socket:
    if not host.strip():  # the system would take that for every interface
        raise invalid("`--host` is blank.", "Give an address, or leave it out.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # the latter for a name that cannot be encoded
        raise _cannot_listen(host, port, error) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets that it made
    return listener


def _cannot_listen(host: str, port: int, error: Exception) -> LokiError:
    why = "there is no such address"
    if isinstance(error, OSError) and error.errno and error.errno > 0:  # the resolver's numbers are negative
        why = os.strerror(error.errno)
    return invalid(
        f"Loki cannot listen on port {port} of {one_line(host, 80)}: {why}.",
        "Choose another `--port` or `--host`.",
    )
