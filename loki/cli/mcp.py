"""`loki mcp`, which runs the MCP server."""

from pathlib import Path
from typing import Annotated

from typer import Option

from loki.health import extras


def mcp(
    experimental: Annotated[bool, Option("--experimental", help="Include what may still change.")] = False,
) -> None:
    """Let another agent drive Loki, as an MCP server.

    The agent starts this command itself, and talks to it on standard input and output. It can do what a caller of
    `loki serve` can, in this repository. Sessions go on when the server stops.

    $ claude mcp add loki -- loki mcp
    """
    extras.require("mcp", "mcp")
    from loki.mcp.server import serve  # it needs the extra

    serve(Path.cwd(), experimental)
