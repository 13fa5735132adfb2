"""`loki demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loki.cli import output
from loki.cli.foreground import Foreground
from loki.cli.options import Json
from loki.client import Client
from loki.contract.errors import Exit
from loki.contract.replies import StartSessionResponse
from loki.contract.requests import LocalOptions
from loki.contract.text import command_line
from loki.demo import NOTICE, compile_scanner_rules, prepare


def demo(
    folder: Annotated[
        Path | None, Argument(metavar="DIR", help="A new folder for the project. Default: a temporary one.")
    ] = None,
    no_sandbox: Annotated[bool, Option("--no-sandbox", help="Run without the write fence.")] = False,
    as_json: Json = False,
) -> int:
    """Watch Loki build a small project. Needs no login.

    The agent is scripted and no model is called; all else is the real engine. It takes about 15 seconds.

    $ loki demo
    """
    client = Client(prepare(folder))

    def launch() -> StartSessionResponse:
        started = client.start(options=LocalOptions(merge=True, sandbox=not no_sandbox))
        compile_scanner_rules()
        return started.model_copy(update={"notices": [NOTICE]})

    foreground = Foreground(client, as_json)
    code = foreground.run(launch, detach=False)
    there = command_line("cd", str(client.cwd))
    if code == Exit.DONE and client.status().session.status.ended:
        there += " && python3 -m wordstat prd.md"
    output.say(f"\nThe agent was scripted. The project is here:\n  {there}", foreground.for_people)
    return code
