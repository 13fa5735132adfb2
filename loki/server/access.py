"""Who may call: the token, and the checks that keep web pages out."""

import os
import re
import secrets
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.operations import OPERATIONS
from loki.contract.text import one_line
from loki.server import wire
from loki.store.home import private, state_home

_OPEN_PATHS = [operation.path for operation in OPERATIONS if not operation.needs_token]


def find_token() -> tuple[bytes, Path | None]:
    """The user's own, or the one that is kept for them, with its file."""
    if given := os.environ.get("LOKI_API_TOKEN", "").strip():
        return os.fsencode(given), None
    path = private(state_home()) / "api-token"
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as new, suppress(FileExistsError):
        print(secrets.token_urlsafe(32), file=new, flush=True)
        os.link(new.name, path)  # whole or not at all, and never over the token of another server
    path.chmod(0o600)
    if not (token := path.read_bytes().strip()):
        raise invalid(f"{path} is empty.", "Delete it, and Loki makes a new token.")
    return token, path


def origin_of(text: str) -> str:
    """As a browser sends it."""
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/\s*]+", origin := text.lower().removesuffix("/")):
        raise invalid(f"`{one_line(text, 80)}` is not an origin.", "Give one such as `http://localhost:5173`.")
    return origin


class Access:
    def __init__(self, token: bytes, host: str, origins: Collection[str]) -> None:
        self._token, self.origins = token, origins
        self._names = {"localhost", "127.0.0.1", "::1", host.lower()}

    def has_token(self, request: HTTPConnection) -> bool:
        scheme, _, given = request.headers.get("authorization", "").encode("latin-1").partition(b" ")
        return scheme.lower() == b"bearer" and secrets.compare_digest(given.strip(), self._token)

    def require_token(self, request: HTTPConnection) -> None:
        if request.scope["path"] not in _OPEN_PATHS and not self.has_token(request):
            next_step = "Send `Authorization: Bearer TOKEN`; `loki serve` says where the token is when it starts."
            raise LokiError(ErrorCode.UNAUTHORIZED, "The token is missing or wrong.", next_step)

    def require_own_site(self, request: HTTPConnection) -> None:
        """A web page can point a name of its own at this machine. The port is free, for the sake of tunnels."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if re.sub(r":\d+$", "", host).strip("[]") not in (*self._names, request.scope["server"][0]):
            cause = f"`{one_line(host, 80)}` is not a name of this server."
            raise LokiError(ErrorCode.FORBIDDEN, cause, "Use the address that `loki serve` prints.")
        if origin is not None and origin.lower() not in (f"http://{host}", *self.origins):
            cause = f"Pages from `{one_line(origin, 80)}` may not call this server."
            raise LokiError(ErrorCode.FORBIDDEN, cause, "Admit them with `loki serve --origin URL`.")


class Guard:
    """Middleware that lets a request through unless `check` raises."""

    def __init__(self, app: ASGIApp, check: Callable[[HTTPConnection], None]) -> None:
        self._app, self._check = app, check

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._check(HTTPConnection(scope))
        except LokiError as error:
            await wire.failure(error)(scope, receive, send)
        else:
            await self._app(scope, receive, send)
