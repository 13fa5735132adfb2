"""The commands that change the course of a session."""

from typing import Annotated

from typer import Argument, Option

from loki.cli import output
from loki.cli.options import Json, SessionId, open_requirement_ids, text_of, unlanded_task_ids
from loki.client import Client


def inject(
    text: Annotated[str, Argument(metavar="TEXT", help="What the agents should know; `-` reads stdin.")],
    task: Annotated[
        str | None,
        Option(
            "--task", metavar="ID", help="For this task alone. Answers its question.", autocompletion=unlanded_task_ids
        ),
    ] = None,
    context: Annotated[str | None, Option("--context", metavar="TEXT", help="Background to go with it.")] = None,
    wait: Annotated[bool, Option("--wait", help="Return once every running agent's model has it.")] = False,
    session: SessionId = None,
    as_json: Json = False,
) -> None:
    """Give the agents a note, or answer a question.

    The note is stored first. Running agents get it mid-turn where their provider allows, and otherwise on their next
    turn; every later agent gets it too. No task lands before its agent has had it.

    $ loki inject "use Postgres"
    $ loki inject --task api "yes, keep the old route"
    """
    output.reply(Client().inject(text_of(text), session, context, task, wait), as_json)


def pause(
    drain: Annotated[bool, Option("--drain", help="Let running tasks land, and start no more.")] = False,
    session: SessionId = None,
    as_json: Json = False,
) -> None:
    """Freeze every agent and check until `loki resume`.

    $ loki pause --drain
    """
    output.reply(Client().pause(session, drain), as_json)


def stop(session: SessionId = None, as_json: Json = False) -> None:
    """End every process, and keep all work.

    Returns when they are gone. Half-finished tasks keep their files, and `loki resume` goes on from there.

    $ loki stop
    """
    output.reply(Client().stop(session), as_json)


def retry(
    task: Annotated[
        str | None, Argument(metavar="TASK", help="Default: every failed task.", autocompletion=unlanded_task_ids)
    ] = None,
    check: Annotated[str | None, Option("--check", metavar="CMD", help="Replaces the task's own check.")] = None,
    session: SessionId = None,
    as_json: Json = False,
) -> None:
    """Reopen failed tasks and what depends on them.

    They keep their files and get a fresh set of attempts. On an ended session, `loki resume` then runs them.
    Without TASK, a provider that waits for a limit to reset is tried again too.

    $ loki retry api
    $ loki retry api --check "npm test -- api"
    """
    output.reply(Client().retry(task, session, check), as_json)


def skip(
    task: Annotated[str, Argument(metavar="TASK", help="The task to drop.", autocompletion=unlanded_task_ids)],
    session: SessionId = None,
    as_json: Json = False,
) -> None:
    """Drop a task; what depends on it goes on.

    $ loki skip docs
    """
    output.reply(Client().skip(task, session), as_json)


def accept(
    id: Annotated[
        str,
        Argument(
            metavar="ID",
            help="A requirement, flagged change or refused task.",
            autocompletion=open_requirement_ids,
        ),
    ],
    session: SessionId = None,
    as_json: Json = False,
) -> None:
    """Vouch for what Loki could not prove.

    The report says that you have accepted it, and `loki resume` goes on without asking about it again.

    $ loki accept R3
    """
    output.reply(Client().accept(id, session), as_json)


def reset(session: SessionId = None, as_json: Json = False) -> None:
    """Clear the conversation; the commits stay.

    $ loki reset
    """
    output.reply(Client().reset(session), as_json)
