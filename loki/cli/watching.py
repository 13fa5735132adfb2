"""The commands that show a session. Ctrl-C leaves them, and the session goes on."""

import sys
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Context, Option

from loki.cli import output
from loki.cli.options import Json, SessionId, task_ids
from loki.client import Client
from loki.contract.errors import Exit
from loki.contract.status import SessionStatus, TaskStatus
from loki.contract.text import plain

_SCREEN_TAIL = 200

Follow = Annotated[bool, Option("-f", "--follow", help="Go on until the session ends.")]
Verbose = Annotated[bool, Option("-v", "--verbose", help="Show each step. Piped, only if the session runs with it.")]


def status(
    watch: Annotated[bool, Option("-w", "--watch", help="Stay until the session ends, or Ctrl-C.")] = False,
    verbose: Verbose = False,
    session: SessionId = None,
    as_json: Json = False,
) -> int | None:
    """Show phases, tasks, agents, time and cost.

    `--watch` is the live view. Piped, it prints a line per change, and with `--json` each line is the whole status.

    $ loki status --watch
    """
    client = Client()
    if as_json and not watch:
        output.json(client.status(session))
        return None
    if as_json:
        return _stream(_changes(client, session), follow=True)
    from loki.cli.foreground import Foreground
    from loki.views.dashboard import snapshot

    events = client.events(session, follow=True, tail=0) if watch else ()
    overview, attendant = client.overview(session), Foreground(client, verbose=verbose)
    found = overview.status.session
    if not watch or found.status.ended or not attendant.has_live_view():
        output.show(snapshot(overview, output.columns()))
        attendant.narrate(events)
    elif attendant.live(found.id):
        attendant.conclude(found.id, named=bool(session))
    return None


def _changes(client: Client, session: str | None) -> Iterator[str]:
    seen, printed = None, None
    for overview in client.watch(session):
        if overview is not seen and (line := overview.status.model_dump_json()) != printed:
            yield (printed := line)
        seen = overview


def wait(session: SessionId = None, as_json: Json = False) -> int:
    """Block until the session ends, and exit as `start` would.

    $ loki wait && loki merge
    """
    from loki.cli.foreground import Foreground

    client = Client()
    attendant, found = Foreground(client, as_json), client.status(session).session
    if found.status is SessionStatus.PAUSED and not attendant.has_live_view():
        output.say("The session is paused; waiting for `loki resume` or `loki stop`.", sys.stderr)
    if not found.status.ended and attendant.has_live_view() and not attendant.live(found.id):
        return Exit.USER  # `loki wait && loki merge` must not go on
    return attendant.conclude(found.id, named=bool(session))


def tasks(
    task: Annotated[
        str | None,
        Argument(metavar="ID", help="Show this task's attempts, check output and commit.", autocompletion=task_ids),
    ] = None,
    status: Annotated[
        TaskStatus | None, Option("--status", metavar="STATUS", help=f"Only these: {', '.join(TaskStatus)}.")
    ] = None,
    session: SessionId = None,
    as_json: Json = False,
) -> None:
    """List the tasks, or show one in full.

    $ loki tasks --status failed
    $ loki tasks api
    """
    from loki.views import tasks as view

    if task is None:
        found = Client().tasks(session, status)
        output.report(found, as_json, lambda: view.listing(found, output.columns()))
    else:
        one = Client().task(task, session)
        output.report(one, as_json, lambda: view.detail(one, session and one.session_id))


def _log_names(ctx: Context) -> list[tuple[str, str]]:
    return [*task_ids(ctx), ("planner", ""), ("reviewer", ""), ("checks", "")]


def logs(
    task: Annotated[
        str | None,
        Argument(metavar="TASK", help="A task, planner, reviewer or checks. Default: all.", autocompletion=_log_names),
    ] = None,
    follow: Follow = False,
    tail: Annotated[
        int | None,
        Option("-n", "--tail", metavar="N", min=0, help="The last N lines. Default: 200 on a terminal, else all."),
    ] = None,
    session: SessionId = None,
    as_json: Annotated[bool, Option("--json", help="Print a list of lines; with `-f`, a string per line.")] = False,
) -> int:
    """Show what agents and checks have printed.

    $ loki logs api -f
    """
    if tail is None and sys.stdout.isatty():
        tail = _SCREEN_TAIL
    lines = _log_lines(Client().logs(task, session, follow, tail), expected=tail != 0)
    if as_json and not follow:
        output.json(lines)
        return Exit.DONE
    from json import dumps

    return _stream(map(dumps, lines) if as_json else lines, follow)


def _log_lines(lines: Iterator[str], expected: bool) -> Iterator[str]:
    line = None
    for line in lines:
        yield plain(line)
    if line is None and expected:
        output.say("There is no log: nothing has been printed, or `loki clean` has removed it.", sys.stderr)


def _event_types() -> list[str]:
    from typing import get_args

    from loki.contract.event_types import EventType

    return sorted({each for type in get_args(EventType) for each in (type, type.partition(":")[0])})


def events(
    follow: Follow = False,
    types: Annotated[
        list[str] | None,
        Option(
            "--type",
            metavar="TYPE",
            help="Only these: `task:failed`, or `task` for all of a kind. Repeatable.",
            autocompletion=_event_types,
        ),
    ] = None,
    tail: Annotated[
        int | None, Option("-n", "--tail", metavar="N", min=0, help="Look at the last N events only.")
    ] = None,
    session: SessionId = None,
    as_json: Annotated[bool, Option("--json", help="Print a failure as JSON too.")] = False,
) -> int:
    """Print the session's events as JSON lines.

    $ loki events -f --type task
    """
    return _stream((each.model_dump_json() for each in Client().events(session, follow, types or (), 0, tail)), follow)


def _stream(lines: Iterator[str], follow: bool) -> int:
    """Ctrl-C is how a stream is left, so it adds no error to it."""
    try:
        output.stream(lines, flush=follow)
    except KeyboardInterrupt:
        return Exit.USER
    return Exit.DONE
