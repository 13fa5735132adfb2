"""Every command, in the order of `loki --help`."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from typer import Typer
from typer.core import TyperCommand, TyperOption
from typer.main import get_command

EVERYDAY, STEER, INSPECT, FOLLOW_UP, SET_UP = "Everyday", "Steer", "Look closer", "Follow up", "Set up and tidy"

# A command is the function of its name in a module of this package; it may return an exit code.
# Its docstring is its help: a summary line, any further paragraphs, and lines that start with `$ ` as examples.
COMMANDS = {
    "start": ("running", EVERYDAY),
    "status": ("watching", EVERYDAY),
    "inject": ("steering", EVERYDAY),
    "diff": ("results", EVERYDAY),
    "merge": ("results", EVERYDAY),
    "pause": ("steering", STEER),
    "resume": ("running", STEER),
    "stop": ("steering", STEER),
    "retry": ("steering", STEER),
    "skip": ("steering", STEER),
    "report": ("results", INSPECT),
    "tasks": ("watching", INSPECT),
    "logs": ("watching", INSPECT),
    "events": ("watching", INSPECT),
    "wait": ("watching", INSPECT),
    "list": ("upkeep", INSPECT),
    "prompt": ("running", FOLLOW_UP),
    "context": ("results", FOLLOW_UP),
    "reset": ("steering", FOLLOW_UP),
    "demo": ("demo", SET_UP),
    "init": ("upkeep", SET_UP),
    "plan": ("running", SET_UP),
    "health": ("upkeep", SET_UP),
    "clean": ("upkeep", SET_UP),
    "serve": ("serve", SET_UP),
    "schema": ("schema", SET_UP),
    "completion": ("completing", SET_UP),
}


def function(name: str) -> Callable[..., Any]:
    module = import_module(f"loki.cli.{COMMANDS[name][0]}")
    found: Callable[..., Any] = vars(module).get(name) or vars(module)[f"{name}_"]  # `list` is a builtin
    return found


def summary(name: str) -> str:
    return (function(name).__doc__ or "").partition("\n")[0]


def build(name: str) -> TyperCommand:
    """Only the command that is run gets built: all of them would take longer than most take to run."""
    app = Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, add_help_option=False)(function(name))
    command = get_command(app)
    assert isinstance(command, TyperCommand)
    return command


def valued_options(command: TyperCommand) -> dict[str, TyperOption]:
    """The options that take a value, by each of their spellings."""
    options = [param for param in command.params if isinstance(param, TyperOption) and not param.is_flag]
    return {flag: option for option in options for flag in option.opts}
