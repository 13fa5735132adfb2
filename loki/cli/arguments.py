"""Hands a command's words to Typer, and explains what is wrong with them."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import cast

import typer
from typer.core import TyperCommand, TyperOption

from loki.cli import table
from loki.contract.errors import LokiError, invalid
from loki.contract.text import one_line

HELP_FLAGS = ("--help", "-h")
_SESSION_FLAGS = ("-s", "--session")
_BEGIN_A_SESSION = ("start", "plan", "demo")
_LIKE_A_FLAG = re.compile(r"--?[A-Za-z][\w-]*(=\S*)?")


@dataclass
class Given:
    """A command's words, sorted."""

    options: list[str] = field(default_factory=list)
    """The flags. One with a value is spelled `--name=value`."""
    values: dict[str, list[str]] = field(default_factory=dict)
    """The values of the options, by the name of the parameter."""
    positionals: list[str] = field(default_factory=list)

    @property
    def wants_help(self) -> bool:
        return any(flag in self.options for flag in HELP_FLAGS)


def sort(command: TyperCommand, words: list[str]) -> Given:
    """Tell options from arguments. Text that only starts like an option, such as `- fix this`, is an argument."""
    valued = table.valued_options(command)
    given = Given()
    remaining = iter(words)
    for word in remaining:
        flag, attached = _split(word, valued)
        if word == "--":
            if _takes_a_command(command) and not given.positionals:
                given.positionals.append("")  # the command's first word is not the argument before it
            given.positionals += remaining
        elif flag in valued:
            value = next(remaining, None) if attached is None else attached
            if value is None:
                raise invalid(f"`{word}` needs a value.", _see_help(command))
            long_flag = max(valued[flag].opts, key=len)
            given.options.append(f"{long_flag}={value}")
            given.values.setdefault(valued[flag].name, []).append(value)
        elif flag in _SESSION_FLAGS:  # a command without this option is the same for every session
            _refuse_if_it_begins_a_session(command)
            if attached is None:
                next(remaining, None)
        elif _LIKE_A_FLAG.fullmatch(word):
            given.options.append(word)
        else:
            given.positionals.append(word)
    return given


def _takes_a_command(command: TyperCommand) -> bool:
    return any(param.name == "command" for param in table.positional_params(command))


def _split(word: str, valued: Container[str]) -> tuple[str, str | None]:
    """Split `--jobs=8` or `-j8` into the flag and its value. Any other word has no value."""
    flag, equals, value = word.partition("=")
    if word[:2] in valued and len(flag) > 2 and _LIKE_A_FLAG.fullmatch(word):
        return word[:2], word[2:]
    return flag, value if equals else None


def _refuse_if_it_begins_a_session(command: TyperCommand) -> None:
    if command.name in _BEGIN_A_SESSION:
        raise invalid(
            f"`loki {command.name}` begins a new session, so it takes no `--session`.",
            'Leave it out. `loki resume -s ID` and `loki prompt -s ID "..."` go on with an earlier one.',
        )


def parse(command: TyperCommand, given: Given) -> typer.Context:
    """Return the context in which to invoke the command, or raise a `LokiError` that says what to type instead."""
    words = [*given.options, "--", *given.positionals]
    try:
        context = command.make_context(f"loki {command.name}", words, allow_extra_args=True)
    except typer.TyperException as error:
        raise _wrong_choice(command, given, error) or _refusal(command, error.format_message()) from None
    if context.args:
        cause = f"`loki {command.name}` does not know what to do with `{one_line(' '.join(context.args), 80)}`."
        has_session = "-s" in table.valued_options(command)
        raise _refusal(command, cause, "A session's id goes after `-s`." if has_session else "")
    return cast(typer.Context, context)


def _wrong_choice(command: TyperCommand, given: Given, error: typer.TyperException) -> LokiError | None:
    """Explain the error if it is about a value that is none of a parameter's choices."""
    if not isinstance(error, typer.BadParameter) or not error.param or not error.ctx:
        return None
    param = error.param
    if isinstance(param, TyperOption):
        spelling = max(param.opts, key=len)
        typed = given.values.get(param.name, [])
    else:
        spelling = param.metavar or param.name
        place = [each.name for each in table.positional_params(command)].index(param.name)
        typed = given.positionals[place : place + 1]
    if not typed:
        return None
    choices = [item.value for item in param.shell_complete(error.ctx, "")]
    wrong = [value for value in typed if value not in choices]
    if not choices or not wrong:
        return None
    cause = f"`{spelling}` cannot be `{one_line(wrong[0], 40)}`. It is one of {', '.join(choices)}."
    nearest = get_close_matches(wrong[0].lower(), choices, n=1)
    return invalid(cause, f"Did you mean `{nearest[0]}`?" if nearest else _see_help(command))


def _refusal(command: TyperCommand, cause: str, advice: str = "") -> LokiError:
    cause = one_line(cause, 500)
    if not cause.endswith((".", "?")):
        cause += "."
    if any(param.name == "text" for param in command.params):
        advice = "Give the text as one quoted argument, after `--` if it looks like an option."
    return invalid(cause, f"{advice} {_see_help(command)}".lstrip())


def _see_help(command: TyperCommand) -> str:
    return f"See `loki {command.name} --help`."
