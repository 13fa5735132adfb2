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
    """Return the user's own token, or else the one that Loki keeps for them and its file."""
    given = os.environ.get("LOKI_API_TOKEN", "").strip()
    if given:
        return os.fsencode(given), None
    path = private(state_home()) / "api-token"
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as new, suppress(FileExistsError):
        print(secrets.token_urlsafe(32), file=new, flush=True)
        os.link(new.name, path)  # whole or not at all, and never over the token of another server
    path.chmod(0o600)
    token = path.read_bytes().strip()
    if not token:
        raise invalid(f"{path} is empty.", "Delete it, and Loki makes a new token.")
    return token, path


def origin_of(text: str) -> str:
    """Spell an origin as a browser sends it."""
    origin = text.lower().removesuffix("/")
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/\s*]+", origin):
        raise invalid(f"`{one_line(text, 80)}` is not an origin.", "Give one such as `http://localhost:5173`.")
    return origin


class Access:
    """Decides from a request's headers whether it is let in."""

    def __init__(self, token: bytes, host: str, origins: Collection[str]) -> None:
        self.origins = origins
        self._token = token
        self._names = {"localhost", "127.0.0.1", "::1", host.lower()}

    def has_token(self, request: HTTPConnection) -> bool:
        header = request.headers.get("authorization", "").encode("latin-1")
        scheme, _, given = header.partition(b" ")
        return scheme.lower() == b"bearer" and secrets.compare_digest(given.strip(), self._token)

    def require_token(self, request: HTTPConnection) -> None:
        if request.scope["path"] not in _OPEN_PATHS and not self.has_token(request):
            next_step = "Send `Authorization: Bearer TOKEN`; `loki serve` says where the token is when it starts."
            raise LokiError(ErrorCode.UNAUTHORIZED, "The token is missing or wrong.", next_step)

    def require_own_site(self, request: HTTPConnection) -> None:
        """Refuse a foreign `Host`, since a web page can point a name of its own at this machine, and a foreign page.

        Any port passes, so that tunnels work.
        """
        host = request.headers.get("host", "").lower()
        name = re.sub(r":\d+$", "", host).strip("[]")
        own_address = request.scope["server"][0]
        if name not in self._names and name != own_address:
            cause = f"`{one_line(host, 80)}` is not a name of this server."
            raise LokiError(ErrorCode.FORBIDDEN, cause, "Use the address that `loki serve` prints.")
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", *self.origins):
            cause = f"Pages from `{one_line(origin, 80)}` may not call this server."
            raise LokiError(ErrorCode.FORBIDDEN, cause, "Admit them with `loki serve --origin URL`.")


class Checkpoint:
    """Middleware that lets a request through unless `check` raises."""

    def __init__(self, app: ASGIApp, check: Callable[[HTTPConnection], None]) -> None:
        self._app = app
        self._check = check

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._check(HTTPConnection(scope))
        except LokiError as error:
            await wire.failure(error)(scope, receive, send)
        else:
            await self._app(scope, receive, send)
