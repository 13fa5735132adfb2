"""The commands about what a session has made."""

import sys
from contextlib import suppress
from typing import Annotated

from typer import Option

from loki.cli import output
from loki.cli.options import Json, SessionId
from loki.client import Client
from loki.contract.errors import invalid
from loki.contract.text import plain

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
    if not (as_json or stat or sys.stdout.isatty()):
        if not (data := client.patch(session)):
            output.say(_NO_CHANGE, sys.stderr)
            return
        with suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as pipe:
            pipe.write(data)
        return
    result = client.diff(session)
    if as_json:
        output.json(result)
    elif not result.patch:
        output.say(_NO_CHANGE, sys.stderr)
    elif stat:
        output.write(plain(result.stat))
    else:
        from loki.views.layout import paint, styled
        from loki.views.listings import patch

        coloured = output.is_coloured()
        output.stream((paint(styled(line), coloured) for line in patch(result.patch)), flush=False)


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
    from loki.views.markdown import report_markdown
    from loki.views.report import full

    if markdown and as_json:
        raise invalid("`--markdown` and `--json` contradict each other.", "Give one of them.")
    result = Client().report(session)
    if markdown:
        output.write(report_markdown(result))
    else:
        output.report(result, as_json, lambda: full(result, output.columns(), session and result.status.session.id))


def context(session: SessionId = None, as_json: Json = False) -> None:
    """Show exactly what the next agent will be told.

    $ loki context
    """
    result = Client().context(session)
    if as_json:
        return output.json(result)
    output.say(result.prompt.rstrip("\n"))
    whose = f", for task {result.task_id}" if result.task_id else ""
    output.say(f"\n[{result.chars:,} characters, about {result.estimated_tokens:,} tokens{whose}]")
    return None
