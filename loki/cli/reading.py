"""The commands that read a session's tasks, logs and events."""

import json
import sys
from collections.abc import Iterator
from typing import Annotated, get_args

from typer import Argument, Context, Option

from loki.cli import output
from loki.cli.options import Json, SessionId, task_ids
from loki.client import Client
from loki.contract.errors import Exit
from loki.contract.event_types import EventType
from loki.contract.status import TaskStatus
from loki.contract.text import plain
from loki.views.tasks import detail, listing

_SCREEN_TAIL = 200

Follow = Annotated[bool, Option("-f", "--follow", help="Go on until the session ends.")]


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
    client = Client()
    found = client.tasks(session, status) if task is None else client.task(task, session)
    if as_json:
        output.json(found)
    elif isinstance(found, list):
        output.show(listing(found, output.columns()))
    else:
        output.show(detail(found, found.session_id if session else None))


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
        output.json_list(lines)
        return Exit.DONE
    return output.follow(map(json.dumps, lines) if as_json else lines, flush=follow)


def _log_lines(lines: Iterator[str], expected: bool) -> Iterator[str]:
    """Yield the lines without their escape codes, and say so if some are `expected` but there are none."""
    is_empty = True
    for line in lines:
        is_empty = False
        yield plain(line)
    if is_empty and expected:
        output.say("There is no log: nothing has been printed, or `loki clean` has removed it.", sys.stderr)


def _event_types() -> list[str]:
    types = set(get_args(EventType))
    nouns = {each.partition(":")[0] for each in types}
    return sorted(types | nouns)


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
    found = Client().events(session, follow, types or (), tail=tail)
    return output.follow((event.model_dump_json() for event in found), flush=follow)
