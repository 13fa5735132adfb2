"""The commands that put the user into a session's files."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loki.cli import asking, interrupts, output
from loki.cli.options import SessionId, task_ids, unlanded_task_ids
from loki.client import Client
from loki.contract.errors import invalid
from loki.views import notices

if TYPE_CHECKING:
    from loki.operations.visiting import Visit

_NOT_FOUND = 127  # as shells have it
_NOT_EXECUTABLE = 126

NoSandbox = Annotated[bool, Option("--no-sandbox", help="Let setup write anywhere.")]


def shell(
    task: Annotated[str, Argument(metavar="TASK", help="Default: the result.", autocompletion=task_ids)] = "",
    command: Annotated[list[str] | None, Argument(metavar="-- CMD", help="Run this, and exit with its code.")] = None,
    no_sandbox: NoSandbox = False,
    session: SessionId = None,
) -> int:
    """Open a shell in the result, or in a task's files.

    Setup has been run there. The result, and a task that has landed, are shown in a copy. Any other task waits while
    you are in its files, and goes on from your edits. A failed task that you mend goes straight to the checks.

    $ loki shell
    $ loki shell -- npm test
    $ loki shell api
    """
    code, outcome = open_shell(Client(), task or None, session, command or [], False if no_sandbox else None)
    output.show(notices.plainly(outcome), sys.stderr)
    return code


def attach(
    task: Annotated[str, Argument(metavar="TASK", help="The task to take over.", autocompletion=unlanded_task_ids)],
    no_sandbox: NoSandbox = False,
    session: SessionId = None,
) -> int:
    """Take over a task's conversation, in its own CLI.

    It opens in Claude Code, Codex or Gemini CLI, in the task's files. The other tasks go on. When you leave, so does
    this one, and its work is checked and lands as usual.

    $ loki attach api
    """
    code, outcome = open_conversation(Client(), task, session, False if no_sandbox else None)
    output.show(notices.plainly(outcome), sys.stderr)
    return code


def open_shell(
    client: Client, task: str | None, session: str | None, command: Sequence[str] = (), sandbox: bool | None = None
) -> tuple[int, list[str]]:
    """Return the exit code of the shell or the command, and what has come of the visit."""
    with _announced(client.shell(task, session, sandbox)) as visit:
        if not command and asking.has_person():
            output.tell(_where(visit), sys.stderr)
        folder = _same_folder(client, visit)
        code = run(command or [os.environ.get("SHELL") or "/bin/sh"], folder, visit.env)
    return code, visit.outcome


def open_conversation(
    client: Client, task: str, session: str | None, sandbox: bool | None = None
) -> tuple[int, list[str]]:
    """Return the exit code of the agent's CLI, and what has come of the visit."""
    opening = client.attach(task, session, sandbox)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        client.task(task, session)  # a wrong id is the more telling error
        raise invalid("`loki attach` needs a terminal.", "Without one, steer the task with `loki inject --task`.")
    with _announced(opening) as visit:
        code = run(visit.argv, visit.path, visit.env)
    return code, visit.outcome


@contextmanager
def _announced(opening: AbstractContextManager[Visit]) -> Iterator[Visit]:
    if asking.has_person():
        output.say("Getting the files ready…", sys.stderr)
    with opening as visit:
        output.show(notices.plainly(visit.notices), sys.stderr)
        yield visit


def _where(visit: Visit) -> str:
    if visit.task_id:
        return f"These are the files of {visit.task_id}, which goes on from your edits. `exit` gives them back."
    return f"This is a copy of {visit.commit[:7]}, to try out: no edit here becomes part of the result. `exit` leaves."


def _same_folder(client: Client, visit: Visit) -> Path:
    """Return the folder that matches the one in which the command was given, if the files have it."""
    if client.cwd.is_relative_to(client.root):
        folder = visit.path / client.cwd.relative_to(client.root)
        if folder.is_dir():
            return folder
    return visit.path


def run(argv: Sequence[str], folder: Path, env: dict[str, str]) -> int:
    """Run a program that has the terminal, and its Ctrl-C, to itself. Return its exit code as a shell would."""
    with interrupts.handled(signal.SIGINT, lambda *_: None), interrupts.handled(signal.SIGQUIT, lambda *_: None):
        try:
            code = subprocess.call(argv, cwd=folder, env={**env, "PWD": str(folder)})
        except OSError as error:
            output.say(f"{argv[0]}: {error.strerror}", sys.stderr)
            return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
    return code if code >= 0 else 128 - code
