"""The table of commands, in the order of `loki --help`.

A command is the function of its name in a module of this package, and may return an exit code. Its docstring is its
help: a summary line, any further paragraphs, and lines that start with `$ ` as examples.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from typer import Typer
from typer.core import TyperArgument, TyperCommand, TyperOption
from typer.main import get_command

EVERYDAY = "Everyday"
STEER = "Steer"
INSPECT = "Look closer"
FOLLOW_UP = "Follow up"
SET_UP = "Set up and tidy"


class Entry(NamedTuple):
    module: str
    group: str


COMMANDS = {
    "start": Entry("running", EVERYDAY),
    "status": Entry("watching", EVERYDAY),
    "inject": Entry("steering", EVERYDAY),
    "diff": Entry("results", EVERYDAY),
    "merge": Entry("delivering", EVERYDAY),
    "pr": Entry("delivering", EVERYDAY),
    "pause": Entry("steering", STEER),
    "resume": Entry("running", STEER),
    "stop": Entry("steering", STEER),
    "retry": Entry("steering", STEER),
    "skip": Entry("steering", STEER),
    "accept": Entry("steering", STEER),
    "approve": Entry("deciding", STEER),
    "undo": Entry("deciding", STEER),
    "shell": Entry("visiting", STEER),
    "attach": Entry("visiting", STEER),
    "report": Entry("results", INSPECT),
    "verify": Entry("delivering", INSPECT),
    "tasks": Entry("reading", INSPECT),
    "logs": Entry("reading", INSPECT),
    "events": Entry("reading", INSPECT),
    "wait": Entry("watching", INSPECT),
    "list": Entry("upkeep", INSPECT),
    "prompt": Entry("running", FOLLOW_UP),
    "sync": Entry("delivering", FOLLOW_UP),
    "context": Entry("results", FOLLOW_UP),
    "reset": Entry("steering", FOLLOW_UP),
    "demo": Entry("demo", SET_UP),
    "init": Entry("upkeep", SET_UP),
    "plan": Entry("running", SET_UP),
    "health": Entry("upkeep", SET_UP),
    "clean": Entry("upkeep", SET_UP),
    "serve": Entry("serve", SET_UP),
    "mcp": Entry("mcp", SET_UP),
    "schema": Entry("schema", SET_UP),
    "completion": Entry("completing", SET_UP),
}


def function(name: str) -> Callable[..., Any]:
    """Return a command's function. Only its own module is loaded, so that no command pays for another's imports."""
    module = import_module(f"loki.cli.{COMMANDS[name].module}")
    found: Callable[..., Any] = vars(module).get(name) or vars(module)[f"{name}_"]  # `list` is a builtin
    return found


def summary(name: str) -> str:
    return (function(name).__doc__ or "").partition("\n")[0]


def build(name: str) -> TyperCommand:
    """Make one command's parser. Making all of them would take longer than most commands take to run."""
    app = Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, add_help_option=False)(function(name))
    command = get_command(app)
    assert isinstance(command, TyperCommand)
    return command


def option_params(command: TyperCommand) -> list[TyperOption]:
    return [param for param in command.params if isinstance(param, TyperOption)]


def positional_params(command: TyperCommand) -> list[TyperArgument]:
    return [param for param in command.params if isinstance(param, TyperArgument)]


def valued_options(command: TyperCommand) -> dict[str, TyperOption]:
    """Return the options that take a value, by each of their spellings."""
    valued = {}
    for option in option_params(command):
        if not option.is_flag:
            valued.update(dict.fromkeys(option.opts, option))
    return valued
