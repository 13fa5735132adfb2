"""The commands that put agents to work."""

import sys
from collections.abc import Callable
from typing import Annotated

from typer import Argument, Option

from loki.cli import output
from loki.cli.flags import Flags, with_flags
from loki.cli.foreground import Foreground
from loki.cli.options import SessionId, text_of
from loki.client import Client
from loki.contract.errors import Exit, invalid
from loki.contract.plan import MAX_FILE_BYTES
from loki.contract.replies import StartSessionResponse
from loki.contract.text import command_line, count
from loki.views import listings

Spec = Annotated[
    list[str] | None,
    Argument(metavar="SPEC", help="A PRD, a task list or a folder, or several; `-` reads stdin. Default: prd.md."),
]


@with_flags()
def start(flags: Flags, spec: Spec = None) -> int:
    """Turn a spec into checked commits on a new branch.

    Blocks until the session ends, and exits with its code. Ctrl-C stops the session and keeps all work; closing the
    terminal leaves it running. Your checkout does not change until `loki merge`.

    $ loki start prd.md
    $ loki start tasks.yaml -j 8 --check "npm test" --budget 20
    $ loki start --issue 12 --pr
    """
    client = Client()
    options = flags.options()
    path, data = _source(spec)
    return _run(client, flags, lambda: client.start(path, flags.provider, options, spec=data))


@with_flags(but=("new", "base", "issues", "labels"))
def resume(
    flags: Flags,
    session: SessionId = None,
    replan: Annotated[bool, Option("--replan", help="Read the edited spec again. Landed tasks stay.")] = False,
) -> int:
    """Go on with a paused, stopped or failed session.

    A paused session thaws, and the command returns. Any other runs like `start`, and repeats no landed task.

    $ loki resume
    $ loki resume --budget 40
    $ loki resume --replan --dry-run
    """
    client = Client()
    options = flags.options(replan)
    return _run(client, flags, lambda: client.resume(session, flags.provider, options), only_if_launched=True)


@with_flags(but=("import_", "tag", "issues", "labels"))
def prompt(
    flags: Flags,
    text: Annotated[str, Argument(metavar="TEXT", help="What to build next; `-` reads stdin.")],
    session: SessionId = None,
) -> int:
    """Ask for more, on top of the session's result.

    It is one task unless `--plan` is given, and its agent knows what earlier ones decided. A running session gets
    the task added. Without a session, or with `--new`, one is started.

    $ loki prompt "add CSV export"
    """
    client = Client()
    options = flags.options()
    text = text_of(text)
    return _run(client, flags, lambda: client.prompt(text, session, flags.provider, options))


@with_flags(
    "as_json",
    "provider",
    "fallback",
    "model",
    "cluster",
    "no_sandbox",
    "budget",
    "max_tokens",
    "timeout",
    "plan",
    "import_",
    "tag",
)
def plan(
    flags: Flags,
    out: Annotated[str, Option("-o", "--out", metavar="FILE", help="The task file to write: .json, or else YAML.")],
    spec: Spec = None,
) -> None:
    """Plan only, and write a task file to edit and start.

    $ loki plan prd.md -o tasks.yaml
    """

    def announce(started: StartSessionResponse) -> None:
        output.say("\n".join([*started.notices, "Planning; `loki logs -f` shows how it goes."]), sys.stderr)

    path, data = _source(spec)
    file = Client().plan(path, out, flags.provider, flags.options(), spec=data, on_start=announce)
    if flags.as_json:
        output.json(file)
    else:
        then = command_line("loki", "start", out)
        output.tell(f"Wrote {count(len(file.tasks), 'task')} to {out}. Edit it, then run `{then}`.")


def _source(spec: list[str] | None) -> tuple[list[str] | None, bytes | None]:
    """Return the spec's paths or, for `-`, its bytes from stdin."""
    if spec == ["-"]:
        return None, sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    if spec and "-" in spec:
        raise invalid("`-` cannot be combined with files.", "Save the text as a file, and name that.")
    return spec, None


def _run(
    client: Client, flags: Flags, launch: Callable[[], StartSessionResponse], only_if_launched: bool = False
) -> int:
    if not flags.dry_run:
        return Foreground(client, flags.as_json, flags.verbose, flags.for_this_run()).run(
            launch, flags.detach, only_if_launched
        )
    preview = launch().preview
    assert preview
    if flags.as_json:
        output.json(preview)
    else:
        output.show(listings.preview(preview, flags.spelled()))
    return Exit.DONE
