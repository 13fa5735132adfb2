"""The options and arguments that several commands share."""

import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, BinaryIO

from typer import Context, Option

from loki.client import Client
from loki.client.base import MAX_INPUT_CHARS
from loki.contract.errors import LokiError, invalid
from loki.contract.status import TaskStatus
from loki.repository.git import Git


def session_ids() -> list[tuple[str, str]]:
    with suppress(LokiError):
        return [(each.id, f"{each.status} {each.prd_path or ''}") for each in Client().sessions()]
    return []


def branches() -> list[str]:
    with suppress(LokiError):
        return Git(Path.cwd())("for-each-ref", "--format=%(refname:short)", "refs/heads/", "refs/remotes/").splitlines()
    return []


def _tasks(ctx: Context, left_out: TaskStatus | None) -> list[tuple[str, str]]:
    with suppress(LokiError):
        tasks = Client().tasks(ctx.params.get("session"))
        return [(each.id, f"{each.status}: {each.title}") for each in tasks if each.status is not left_out]
    return []


def task_ids(ctx: Context) -> list[tuple[str, str]]:
    return _tasks(ctx, left_out=None)


def unlanded_task_ids(ctx: Context) -> list[tuple[str, str]]:
    return _tasks(ctx, left_out=TaskStatus.COMPLETED)


def open_requirement_ids(ctx: Context) -> list[tuple[str, str]]:
    with suppress(LokiError):
        requirements = Client().report(ctx.params.get("session")).requirements
        return [(each.id, f"{each.standing or 'open'}: {each.text}") for each in requirements if not each.met]
    return []


def landed_task_ids(ctx: Context) -> list[tuple[str, str]]:
    with suppress(LokiError):
        tasks = Client().tasks(ctx.params.get("session"), TaskStatus.COMPLETED)
        return [(each.id, each.title) for each in tasks if not each.undone_by]
    return []


SessionId = Annotated[
    str | None,
    Option(
        "--session",
        "-s",
        metavar="ID",
        help="A session's id or its first letters. Default: this repository's latest.",
        autocompletion=session_ids,
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]


def text_of(argument: str) -> str:
    """Return an argument's text. `-` stands for stdin, which is read only until it is clearly too long."""
    if argument != "-":
        return argument
    return _read_once(sys.stdin.buffer)


@cache  # a command runs again once the user has said which session it is for
def _read_once(stream: BinaryIO) -> str:
    limit = MAX_INPUT_CHARS * 4  # the most bytes that UTF-8 has for a character
    data = stream.read(limit + 1)
    if len(data) > limit:  # it may be cut inside a character, and the client refuses it for its length
        return data.decode(errors="replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise invalid("The text on stdin is not UTF-8.", "Convert it and try again.") from None
