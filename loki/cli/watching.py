"""The commands that watch a session. Ctrl-C leaves them, and the session goes on."""

from collections.abc import Iterator
from typing import Annotated

from typer import Option

from loki.cli import output
from loki.cli.options import Json, SessionId
from loki.client import Client
from loki.contract.errors import Exit

Verbose = Annotated[bool, Option("-v", "--verbose", help="Show each step. Piped, only if the session runs with it.")]


def status(
    watch: Annotated[bool, Option("-w", "--watch", help="Stay until the session ends, or Ctrl-C.")] = False,
    verbose: Verbose = False,
    session: SessionId = None,
    as_json: Json = False,
) -> int:
    """Show phases, tasks, agents, time and cost.

    Sessions that run side by side are all shown.
    `--watch` is the live view. Piped, it prints a line per change, and with `--json` each line is the whole status.

    $ loki status --watch
    """
    client = Client()
    if as_json and watch:
        return output.follow(_changes(client, session), flush=True)
    if as_json:
        output.json(client.status(session))
        return Exit.DONE
    from loki.cli.foreground import Foreground  # scripts poll `status --json`, which must not load the views

    Foreground(client, verbose=verbose).show_status(session, watch)
    return Exit.DONE


def _changes(client: Client, session: str | None) -> Iterator[str]:
    """Yield the status as JSON, each time that it differs."""
    seen = None
    printed = None
    for overview in client.watch(session):
        if overview is seen:
            continue
        seen = overview
        line = overview.status.model_dump_json()
        if line != printed:
            printed = line
            yield line


def wait(session: SessionId = None, as_json: Json = False) -> int:
    """Block until the session ends, and exit as `start` would.

    $ loki wait && loki merge
    """
    from loki.cli.foreground import Foreground  # see `status`

    return Foreground(Client(), as_json).wait(session)
