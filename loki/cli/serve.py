"""`loki serve`, which runs the HTTP API."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from loki.cli import output
from loki.cli.options import Json
from loki.contract.errors import Exit
from loki.contract.replies import ServeResponse
from loki.health import extras


def serve(
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one. Default: 8437.")] = 8437,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen. Default: 127.0.0.1.")] = "127.0.0.1",
    origins: Annotated[
        list[str] | None, Option("--origin", metavar="URL", help="Admit web pages from there. Repeatable.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Serve this repository's sessions over HTTP.

    Callers need a bearer token: `LOKI_API_TOKEN`, or else one that Loki makes and keeps for you.
    Sessions go on when the server stops.

    $ loki serve
    $ loki serve --origin http://localhost:5173
    """
    extras.require("serve", "sse_starlette", "starlette", "uvicorn")
    from loki.server.listen import listen  # it needs the extra

    def announce(where: ServeResponse) -> None:
        if as_json:
            output.json(where)
        else:
            output.say(f"Listening on {where.url}. The token is in {where.token_file or 'LOKI_API_TOKEN'}.")

    with suppress(KeyboardInterrupt):
        listen(Path.cwd(), host, port, origins or [], announce)
    return Exit.USER
