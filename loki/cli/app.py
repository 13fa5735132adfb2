"""Finds the command and runs it, inside the one place where errors meet the user."""

import os
import re
import signal
import sys
from contextlib import suppress
from itertools import takewhile

import typer
from typer.core import TyperCommand

from loki import __version__
from loki.cli import output, table
from loki.contract.errors import ErrorCode, Exit, LokiError, invalid
from loki.contract.text import one_line, plain

_HELP = ("--help", "-h")
_LIKE_A_FLAG = re.compile(r"--?[A-Za-z][\w-]*(=\S*)?")


def run(arguments: list[str]) -> int:
    """Returns the exit code, with all output flushed."""
    as_json = "--json" in takewhile("--".__ne__, arguments)
    output.prepare()
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, output.hang_up)
    try:
        code = _dispatch(arguments)
        output.write("")
        return code
    except output.HungUp:
        return 128 + signal.SIGHUP
    except KeyboardInterrupt:
        if as_json:
            _tell(LokiError(ErrorCode.OPERATION_FAILED, "Interrupted.", "See `loki status`."), as_json)
        return Exit.USER
    except Exception as error:
        expected = error if isinstance(error, LokiError) else _explain(error)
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
        _help(_known(rest[0]) if rest else None)
    else:
        return _invoke(_known(name), rest)
    return Exit.DONE


def _known(name: str) -> str:
    if name in table.COMMANDS:
        return name
    from difflib import get_close_matches

    if nearest := get_close_matches(name, [*table.COMMANDS, "--version", "--help"], n=1):
        step = f"Did you mean `loki {nearest[0]}`?"
    elif os.path.isfile(name):
        step = f"Did you mean `loki start {one_line(name)}`?"
    else:
        step = "Options come after the command. " * name.startswith("-") + "`loki --help` lists the commands."
    raise invalid(f"There is no command `{one_line(name, 40)}`.", step)


def _help(name: str | None) -> None:
    from loki.cli import manual

    output.show(manual.page(name) if name else manual.index())


def _invoke(name: str, arguments: list[str]) -> int:
    command = table.build(name)
    options, words = _sort(command, arguments)
    if any(flag in _HELP for flag, *_ in options):
        _help(name)
        return Exit.DONE
    try:
        given = [each for option in options for each in option] + ["--", *words] * bool(words)
        with command.make_context(f"loki {name}", given) as context:
            return int(command.invoke(context) or Exit.DONE)
    except typer.Exit as leaving:
        return leaving.exit_code
    except typer.TyperException as error:
        cause, step = error.format_message(), f"See `loki {name} --help`."
        if any(param.name == "text" for param in command.params):
            step = f"Give the text as one quoted argument, after `--` if it looks like an option. {step}"
        raise invalid(cause + "." * (not cause.endswith((".", "?", "?)"))), step) from None


def _sort(command: TyperCommand, arguments: list[str]) -> tuple[list[list[str]], list[str]]:
    """Options with their values, and the other words. Text such as `- fix this` is no option."""
    valued = table.valued_options(command)
    options, words, rest = [], [], iter(arguments)
    for argument in rest:
        if argument == "--":
            words += list(rest)
        elif argument in valued:
            if (value := next(rest, None)) is None:
                raise invalid(f"`{argument}` needs a value.", f"See `loki {command.name} --help`.")
            options.append([argument, value])
        elif _LIKE_A_FLAG.fullmatch(argument) or argument.partition("=")[0] in valued:
            options.append([argument])
        else:
            words.append(argument)
    return options, words


def _explain(error: Exception) -> LokiError:
    import traceback

    from loki.contract.base import now
    from loki.store.home import crash_log
    from loki.store.secrets import Secrets

    if isinstance(error, OSError):
        where = f" ({error.filename})" if error.filename else ""
        cause = f"A file could not be read or written: {error.strerror or error}{where}."
        return LokiError(ErrorCode.OPERATION_FAILED, cause, "Check the path, its permissions and the free disk space.")
    try:
        with open(crash_log(), "a", encoding="utf-8") as log:
            log.write(Secrets().conceal(f"{now()} loki {__version__}\n{''.join(traceback.format_exception(error))}\n"))
        step = f"Please report it with {crash_log()}."
    except OSError as failure:
        step = f"Its log could not be written ({failure}); correct that and run the command again."
    return LokiError(ErrorCode.INTERNAL_ERROR, f"Loki has hit a bug: {type(error).__name__}.", step)


def _tell(error: LokiError, as_json: bool) -> None:
    from loki.views.notices import failure

    if as_json:
        output.json(LokiError(error.code, plain(error.cause), plain(error.next_step)).error)
    else:
        output.show(failure(error), sys.stderr)
