"""Finds the command and runs it, inside the one place where errors meet the user."""

import os
import signal
import sys
from contextlib import suppress
from difflib import get_close_matches

import typer
from typer.core import TyperCommand

from loki import __version__
from loki.cli import arguments, completing, interrupts, manual, output, table
from loki.contract.errors import ErrorCode, Exit, LokiError, invalid
from loki.contract.text import command_line, one_line
from loki.sessions.choosing import WhichSession
from loki.store.failures import as_user_error
from loki.views import notices

_SPEC_ENDINGS = (".md", ".yaml", ".yml", ".json", ".txt", ".jsonl", ".docx", ".pdf", ".html")
_NAMES_IN_OTHER_TOOLS = {
    "start": ("run", "build"),
    "status": ("ps",),
    "list": ("ls", "sessions"),
    "resume": ("continue", "unpause"),
    "stop": ("cancel", "kill", "abort"),
    "inject": ("answer", "tell", "note"),
    "health": ("doctor",),
}


def run(words: list[str]) -> int:
    """Run a command line, flush its output and return its exit code."""
    options = words[: words.index("--")] if "--" in words else words
    as_json = "--json" in options
    output.prepare()
    interrupts.listen()
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, output.hang_up)
    try:
        with interrupts.unwrapped():
            code = _dispatch(words)
        output.write("")
        return code
    except KeyboardInterrupt:
        if as_json:
            _tell(LokiError(ErrorCode.OPERATION_FAILED, "Interrupted.", "See `loki status`."), as_json)
        return Exit.USER
    except Exception as error:
        expected = as_user_error(error)
        with suppress(LokiError):
            _tell(expected, as_json)
        return expected.exit_code


def _dispatch(words: list[str]) -> int:
    first, *rest = words or ["--help"]
    if first in ("--version", "-V"):
        output.say(f"loki {__version__}")
    elif first == "--complete":
        completing.answer(rest)
    elif first not in (*arguments.HELP_FLAGS, "help"):
        return _invoke(words)
    elif rest:
        _require_command(rest[0], [])
        output.show(manual.page(rest[0]))
    else:
        output.show(manual.index())
    return Exit.DONE


def _invoke(words: list[str]) -> int:
    name = words[0]
    if name.startswith("-"):  # options may come before the command
        name = next((word for word in words if word in table.COMMANDS), name)
    rest = list(words)
    rest.remove(name)
    _require_command(name, rest)
    command = table.build(name)
    given = arguments.sort(command, rest)
    if given.wants_help:
        output.show(manual.page(name))
        return Exit.DONE
    try:
        return _call(command, given)
    except WhichSession as doubt:
        from loki.cli import asking  # it loads the views, which most commands can do without

        if "--json" in given.options or not asking.has_person():
            raise
        given.options.append(f"--session={asking.which_session(doubt.choices)}")
        return _call(command, given)


def _call(command: TyperCommand, given: arguments.Given) -> int:
    with arguments.parse(command, given) as context:
        try:
            return int(command.invoke(context) or Exit.DONE)
        except typer.Exit as leaving:
            return leaving.exit_code


def _require_command(name: str, rest: list[str]) -> None:
    if name not in table.COMMANDS:
        raise invalid(f"There is no command `{one_line(name, 40)}`.", _guess(name, rest))


def _guess(name: str, rest: list[str]) -> str:
    """Return the next step for a user who has typed something that is no command."""
    for ours, theirs in _NAMES_IN_OTHER_TOOLS.items():
        if name in theirs:
            return _did_you_mean(ours, *rest)
    if os.path.isfile(name) or name.lower().endswith(_SPEC_ENDINGS):
        return _did_you_mean("start", name, *rest)
    nearest = get_close_matches(name, [*table.COMMANDS, "--version", "--help"], n=1)
    if nearest:
        return _did_you_mean(nearest[0])
    return "`loki --help` lists the commands."


def _did_you_mean(*words: str) -> str:
    return f"Did you mean `{one_line(command_line('loki', *words))}`?"


def _tell(error: LokiError, as_json: bool) -> None:
    if as_json:
        output.json(error.error)
    else:
        output.show(notices.failure(error), sys.stderr)
