"""Finds the command and runs it, inside the one place where errors meet the user."""

import os
import re
import shlex
import signal
import sys
from contextlib import suppress
from itertools import takewhile

import typer
from typer.core import TyperCommand

from loki import __version__
from loki.cli import interrupts, output, table
from loki.contract.errors import ErrorCode, Exit, LokiError, invalid
from loki.contract.text import one_line

_HELP = ("--help", "-h")
_LIKE_A_FLAG = re.compile(r"--?[A-Za-z][\w-]*(=\S*)?")
_NO_CHOICE = re.compile(r"Invalid value for (.+?): .*?['\"](.*)['\"] is not one of (.+)\.")
_EXTRA = re.compile(r"Got unexpected extra arg\S* \((.*)\)")
_MEANT = {
    "start": ("run", "build"),
    "status": ("ps", "attach"),
    "list": ("ls", "sessions"),
    "resume": ("continue", "unpause"),
    "stop": ("cancel", "kill", "abort"),
    "inject": ("answer", "tell", "note"),
    "health": ("doctor",),
}
_ELSEWHERE = {word: name for name, words in _MEANT.items() for word in words}


def run(arguments: list[str]) -> int:
    """Returns the exit code, with all output flushed."""
    as_json = "--json" in takewhile("--".__ne__, arguments)
    output.prepare()
    interrupts.listen()
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, output.hang_up)
    try:
        with interrupts.unwrapped():
            code = _dispatch(arguments)
        output.write("")
        return code
    except KeyboardInterrupt:
        if as_json:
            _tell(LokiError(ErrorCode.OPERATION_FAILED, "Interrupted.", "See `loki status`."), as_json)
        return Exit.USER
    except Exception as error:
        from loki.store.failures import as_user_error

        expected = as_user_error(error)
        with suppress(LokiError):
            _tell(expected, as_json)
        return expected.exit_code


def _dispatch(arguments: list[str]) -> int:
    name, *rest = arguments or ["--help"]
    if name in ("--version", "-V"):
        output.say(f"loki {__version__}")
    elif name == "--complete":
        from loki.cli.completing import answer

        answer(rest)
    elif name in (*_HELP, "help"):
        _help(_known(rest[0], []) if rest else None)
    else:
        if name.startswith("-"):  # options before the command
            name = next((each for each in rest if each in table.COMMANDS), name)
        rest = list(arguments)
        rest.remove(name)
        return _invoke(_known(name, rest), rest)
    return Exit.DONE


def _known(name: str, rest: list[str]) -> str:
    if name in table.COMMANDS:
        return name
    from difflib import get_close_matches

    if name in _ELSEWHERE:
        step = f"Did you mean `{one_line(shlex.join(['loki', _ELSEWHERE[name], *rest]))}`?"
    elif os.path.isfile(name) or name.lower().endswith((".md", ".yaml", ".yml", ".json", ".txt")):
        step = f"Did you mean `{one_line(shlex.join(['loki', 'start', name, *rest]))}`?"
    elif nearest := get_close_matches(name, [*table.COMMANDS, "--version", "--help"], n=1):
        step = f"Did you mean `loki {nearest[0]}`?"
    else:
        step = "`loki --help` lists the commands."
    raise invalid(f"There is no command `{one_line(name, 40)}`.", step)


def _help(name: str | None) -> None:
    from loki.cli import manual

    output.show(manual.page(name) if name else manual.index())


def _invoke(name: str, arguments: list[str]) -> int:
    command = table.build(name)
    usual, texts, wants_help = _sort(command, arguments)
    if wants_help:
        _help(name)
        return Exit.DONE
    try:
        with command.make_context(f"loki {name}", usual + ["--", *texts] * bool(texts)) as context:
            return int(command.invoke(context) or Exit.DONE)
    except typer.Exit as leaving:
        return leaving.exit_code
    except typer.TyperException as error:
        cause, step = one_line(error.format_message().replace("Value error, ", ""), 500), f"See `loki {name} --help`."
        if wrong := _NO_CHOICE.fullmatch(cause):
            from difflib import get_close_matches

            flag, choices = re.findall(r"[\w-]+", wrong[1])[-1], re.findall(r"'(.+?)'", wrong[3])
            cause = f"`{flag}` cannot be `{one_line(wrong[2], 40)}`. It is one of {', '.join(choices)}."
            step = next((f"Did you mean `{each}`?" for each in get_close_matches(wrong[2].lower(), choices)), step)
        elif any(param.name == "text" for param in command.params):
            step = f"Give the text as one quoted argument, after `--` if it looks like an option. {step}"
        elif extra := _EXTRA.fullmatch(cause):
            cause = f"`loki {name}` does not know what to do with `{extra[1]}`."
            step = "A session's id goes after `-s`. " * ("-s" in table.valued_options(command)) + step
        raise invalid(cause + "." * (not cause.endswith((".", "?", "?)"))), step) from None


def _sort(command: TyperCommand, arguments: list[str]) -> tuple[list[str], list[str], bool]:
    """Sets apart text that only starts like an option, such as `- fix this`, and sees whether help is asked for."""
    valued = table.valued_options(command)
    usual, texts, wants_help, rest = [], [], False, iter(arguments)
    for argument in rest:
        if argument == "--":
            texts += list(rest)
        elif argument in valued:
            if (value := next(rest, None)) is None:
                raise invalid(f"`{argument}` needs a value.", f"See `loki {command.name} --help`.")
            usual += [argument, value]
        elif argument.partition("=")[0] in ("-s", "--session") and "-s" not in valued:
            if command.name in ("start", "plan", "demo"):
                step = 'Leave it out. `loki resume -s ID` and `loki prompt -s ID "..."` go on with an earlier one.'
                raise invalid(f"`loki {command.name}` begins a new session, so it takes no `--session`.", step)
            if "=" not in argument:  # the command is the same for every session
                next(rest, None)
        elif argument[:1] != "-" or _LIKE_A_FLAG.fullmatch(argument) or argument.partition("=")[0] in valued:
            usual.append(argument)
            wants_help |= argument in _HELP
        else:
            texts.append(argument)
    return usual, texts, wants_help


def _tell(error: LokiError, as_json: bool) -> None:
    from loki.views.notices import failure

    if as_json:
        output.json(error.error)
    else:
        output.show(failure(error), sys.stderr)
