"""The commands about the project and the machine, rather than one session."""

from typing import Annotated

from typer import Option

from loki.cli import output
from loki.cli.options import Json, SessionId, session_ids
from loki.client import Client
from loki.contract.errors import Exit
from loki.views import listings

Everywhere = Annotated[bool, Option("--all", help="In every repository, not only this one.")]


def init(as_json: Json = False) -> None:
    """Write a loki.toml and the outline of a prd.md.

    The settings come from what the project shows. A file that exists is left as it is.

    $ loki init
    """
    output.reply(Client().init(), as_json)


def list_(
    everywhere: Everywhere = False,
    session: Annotated[
        str, Option("--session", "-s", metavar="ID", help="Only ids that begin so.", autocompletion=session_ids)
    ] = "",
    as_json: Json = False,
) -> None:
    """List sessions, the latest first.

    $ loki list --all
    """
    found = [each for each in Client().sessions(everywhere) if each.id.startswith(session)]
    if as_json:
        output.json(found)
    else:
        output.show(listings.sessions(found, everywhere, session, output.columns()))


def health(
    cluster: Annotated[
        str | None, Option("--cluster", metavar="ADDRESS", help="Check the nodes of this Ray cluster: HOST:PORT.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Check providers, logins, git and the sandbox.

    It costs no tokens, and names the fix for each problem. Exits 4 when no session could run.

    $ loki health
    """
    result = Client().health(cluster)
    if as_json:
        output.json(result)
    else:
        output.show(listings.health(result))
    return Exit.PROVIDER if result.status == "unhealthy" else Exit.DONE


def clean(everywhere: Everywhere = False, session: SessionId = None, as_json: Json = False) -> None:
    """Remove the worktrees and logs of ended sessions.

    Without `--session`, of all of this repository's. Unmerged work stays in git.

    $ loki clean
    """
    output.reply(Client().clean(session, everywhere), as_json)
