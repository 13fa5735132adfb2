"""The commands about what a session has made."""

import sys
from collections.abc import Iterable
from typing import Annotated

from typer import Option

from loki.cli import output
from loki.cli.options import Json, SessionId
from loki.client import Client
from loki.contract.errors import invalid
from loki.contract.text import plain
from loki.views import listings
from loki.views.markdown import report_markdown
from loki.views.report import full

_NO_CHANGE = "Nothing has landed that changes a file. See `loki status`."


def diff(
    stat: Annotated[bool, Option("--stat", help="Only the files, and how much each changes.")] = False,
    session: SessionId = None,
    as_json: Json = False,
) -> None:
    """Show what the session's branch changes.

    Piped, it is a patch for `git apply`.

    $ loki diff --stat
    """
    client = Client()
    if as_json:
        output.json(client.diff(session))
        return
    patch = client.patch(session)
    if not patch:
        output.say(_NO_CHANGE, sys.stderr)
    elif stat:
        output.write(plain(client.diff(session).stat))
    elif sys.stdout.isatty():
        _show_patch(client.diff(session).patch.removesuffix("\n").split("\n"))
    else:
        output.write_bytes([patch])


def _show_patch(lines: Iterable[str]) -> None:
    from loki.views.layout import paint, styled  # a piped command does not load Rich

    coloured = output.is_coloured()
    output.stream((paint(styled([span]), coloured) for span in listings.patch(lines)), flush=False)


def merge(session: SessionId = None, as_json: Json = False) -> None:
    """Bring the result into your current branch.

    Uncommitted edits to other files stay. An overlap or a conflict changes nothing, and is named.

    $ loki merge
    """
    output.reply(Client().merge(session), as_json)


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
    result = Client().report(session)
    if markdown:
        output.write(report_markdown(result))
    elif as_json:
        output.json(result)
    else:
        named_session = result.status.session.id if session else None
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
