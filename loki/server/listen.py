"""The server's life: binds, says where, and leaves promptly when told to."""

import asyncio
import os
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from loki.contract.errors import invalid
from loki.contract.replies import ServeResponse
from loki.contract.text import one_line
from loki.server import app
from loki.server.access import Access, find_token, origin_of
from loki.server.scope import Scope

_GRACE_SECONDS = 0.5
"""For requests that are under way. A reader that takes no bytes gets twice that."""


def listen(cwd: Path, host: str, port: int, origins: list[str], announce: Callable[[ServeResponse], object]) -> None:
    """Blocks until a signal comes, which is then raised again."""
    scope, admitted, closing = Scope(cwd), [*map(origin_of, origins)], asyncio.Event()
    token, token_file = find_token()
    config = uvicorn.Config(
        app.create(scope, Access(token, host, admitted), closing),
        ws="none",
        lifespan="off",
        proxy_headers=False,
        log_level="critical",  # bugs go to the crash log
        timeout_graceful_shutdown=round(2 * _GRACE_SECONDS),
    )

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, closing.set)
            await super().shutdown(sockets)

    with _bind(host, port) as listener:
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        announce(ServeResponse(url=url, token_file=token_file and str(token_file)))
        Server(config).run([listener])


def _bind(host: str, port: int) -> socket.socket:
    if not host.strip():  # which the system would take for every interface
        raise invalid("`--host` is blank.", "Give an address, or leave it out.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        why = os.strerror(number) if number > 0 else "there is no such address"
        cause = f"Loki cannot listen on port {port} of {one_line(host, 80)}: {why}."
        raise invalid(cause, "Choose another `--port` or `--host`.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets that it made
    return listener
