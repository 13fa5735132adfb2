"""The commands about what a session has made."""

import sys
from collections.abc import Iterable
from typing import Annotated

from typer import Argument, Option

from loki.cli import output
from loki.cli.options import Json, SessionId, task_ids
from loki.client import Client
from loki.contract.errors import invalid
from loki.contract.text import command_line, plain
from loki.views import listings
from loki.views.markdown import report_markdown
from loki.views.report import full


def diff(
    task: Annotated[
        str | None, Argument(metavar="TASK", help="Default: all that has landed.", autocompletion=task_ids)
    ] = None,
    stat: Annotated[bool, Option("--stat", help="Only the files, and how much each changes.")] = False,
    session: SessionId = None,
    as_json: Json = False,
) -> None:
    """Show what the session's branch changes, or one task.

    A task that has not landed shows the work that was saved when its agent's last turn ended. Piped, the output is
    a patch for `git apply`. Anywhere else, binary files and files over 8 MiB are only named.

    $ loki diff --stat
    $ loki diff api
    """
    client = Client()
    if as_json:
        output.json(client.diff(session, task, stat_only=stat))
        return
    changes = client.changes(session, task)
    if changes.is_empty():
        output.say(_no_change(task), sys.stderr)
    elif stat:
        output.write(plain(changes.stat()))
    elif sys.stdout.isatty():
        _show_patch(changes.lines())
    else:
        output.write_bytes(changes.exact())


def _no_change(task: str | None) -> str:
    if task is None:
        return "Nothing has landed that changes a file. See `loki status`."
    return f"The task has landed or saved no change. See `{command_line('loki', 'tasks', task)}`."


def _show_patch(lines: Iterable[str]) -> None:
    from loki.views.layout import paint, styled  # a piped command does not load Rich

    coloured = output.is_coloured()
    output.stream((paint(styled([span]), coloured) for span in listings.patch(lines)), flush=False)


def report(
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown, as for a pull request.")] = False,
    session: SessionId = None,
    as_json: Json = False,
) -> None:
    """Show what was built, proved, spent and left open.

    $ loki report
    $ loki report --markdown > report.md
    """
    if markdown and as_json:
        raise invalid("`--markdown` and `--json` contradict each other.", "Give one of them.")
    client = Client()
    result = client.report(session)
    if markdown:
        output.write(report_markdown(result))
    elif as_json:
        output.json(result)
    else:
        named_session = result.status.session.id if session or len(client.in_play()) > 1 else None
        output.show(full(result, output.columns(), named_session))


def context(session: SessionId = None, as_json: Json = False) -> None:
    """Show exactly what the next agent will be told.

    $ loki context
    """
    result = Client().context(session)
    if as_json:
        output.json(result)
        return
    output.say(result.prompt.rstrip("\n"))
    whose = f", for task {result.task_id}" if result.task_id else ""
    output.say(f"\n[{result.chars:,} characters, about {result.estimated_tokens:,} tokens{whose}]")
