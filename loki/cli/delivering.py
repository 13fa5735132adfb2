"""The commands that take a session's result to the user's branches."""

import sys
from typing import Annotated

from typer import Option

from loki.cli import output
from loki.cli.foreground import Foreground
from loki.cli.options import Json, SessionId, branches
from loki.client import Client
from loki.contract.errors import Exit
from loki.contract.events import Event
from loki.contract.replies import StartSessionResponse
from loki.contract.status import SessionStatus
from loki.views import notices
from loki.views.verification import verification

NoSandbox = Annotated[bool, Option("--no-sandbox", help="Let agents and checks write anywhere.")]


def verify(
    ref: Annotated[
        str | None,
        Option("--ref", metavar="REF", help="Any commit. Default: the session's result.", autocompletion=branches),
    ] = None,
    no_sandbox: NoSandbox = False,
    session: SessionId = None,
    as_json: Json = False,
) -> int:
    """Run the checks and the stored proofs again.

    It calls no model and changes nothing, and exits with 0 if all of them pass and with 1 if not.

    $ loki verify
    $ loki verify --ref main
    """
    found = Client().verify(session, ref, sandbox=False if no_sandbox else None)
    if as_json:
        output.json(found)
    else:
        output.show(verification(found))
    return Exit.DONE if found.passed else Exit.FAILED


def merge(no_sandbox: NoSandbox = False, session: SessionId = None, as_json: Json = False) -> None:
    """Bring the result into your current branch.

    If your branch has moved, the checks run on the merged tree first. A red check, a conflict or an overlap with your
    uncommitted edits changes nothing, and is named.

    $ loki merge
    """
    output.reply(Client().merge(session, sandbox=False if no_sandbox else None), as_json)


def sync(
    base: Annotated[
        str | None,
        Option(
            "--base",
            metavar="REF",
            help="The branch to build on from now on, instead of its own.",
            autocompletion=branches,
        ),
    ] = None,
    no_sandbox: NoSandbox = False,
    session: SessionId = None,
    as_json: Json = False,
) -> None:
    """Bring your branch's new commits into the session's.

    The branch moves only once the checks pass on both together. A conflict or a red check goes to an agent. Your
    checkout does not change, and no other task is started.

    $ loki sync
    $ loki sync --base origin/main
    """
    sandbox = False if no_sandbox else None
    output.reply(Client().sync(session, base, sandbox=sandbox, on_event=_narrate), as_json)


def pr(
    draft: Annotated[bool, Option("--draft", help="Make it a draft.")] = False,
    follow: Annotated[bool, Option("--follow", help="Then work on its review comments and red CI.")] = False,
    detach: Annotated[bool, Option("-d", "--detach", help="With --follow: return once it is open.")] = False,
    no_sandbox: NoSandbox = False,
    session: SessionId = None,
    as_json: Json = False,
) -> int:
    """Open or update the session's pull request.

    It holds the session's work alone, checked together with the branch that it is for. An unfinished session gives a
    draft of what has landed. With `--follow` it runs like `resume`, until CI is green or you are needed.

    $ loki pr
    $ loki pr --follow
    """
    client = Client()
    opened = client.pr(session, draft, follow, sandbox=False if no_sandbox else None, on_event=_narrate)
    if not follow or detach:
        output.reply(opened, as_json)
        return Exit.DONE
    started = StartSessionResponse(
        session_id=opened.session_id,
        status=SessionStatus.RUNNING,
        message=opened.message,
        notices=[opened.message],
        after_event=opened.after_event,
    )
    return Foreground(client, as_json).run(lambda: started, detach=False)


def _narrate(event: Event) -> None:
    is_about_the_work = event.type.startswith(("task:", "check:")) or event.type == "session:warned"
    if is_about_the_work and (line := notices.event_line(event, verbose=False)):
        output.say(line, sys.stderr)
