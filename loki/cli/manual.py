"""The help, made from the commands' docstrings and options. docs/commands.md is the same pages as Markdown."""

import inspect
from typing import NamedTuple

from typer.core import TyperArgument, TyperOption

from loki.cli import table
from loki.views.document import (
    GAP,
    LEFT,
    WRAP,
    Document,
    Paragraph,
    Part,
    Table,
    Verbatim,
    bold,
    code,
    dim,
    line,
    prose,
    section,
)

Groups = dict[str, list[tuple[Part, Part]]]
"""Rows of a name and its explanation, by the title that they stand under."""


class Description(NamedTuple):
    paragraphs: list[str]
    examples: list[str]


def index() -> Document:
    groups: Groups = {}
    width = max(map(len, table.COMMANDS))
    for name, entry in table.COMMANDS.items():
        rows = groups.setdefault(entry.group, [])
        rows.append((code(name.ljust(width)), prose(table.summary(name))))
        if entry.group == table.EVERYDAY:
            rows.append((None, dim(f"$ {described(name).examples[0]}")))
    return [
        Paragraph(line(bold("Loki"), " turns a spec into checked commits, with coding agents in parallel.")),
        GAP,
        Paragraph(line(bold("Usage: "), "loki COMMAND [OPTIONS]")),
        *_sections(groups),
        GAP,
        Paragraph(prose("`loki COMMAND --help` has its options and examples; `loki --version` has the version.")),
    ]


def page(name: str) -> Document:
    description = described(name)
    document: Document = [Paragraph(line(bold("Usage: "), usage(name)))]
    for text in description.paragraphs:
        document += [GAP, Paragraph(prose(text))]
    if description.examples:
        title = "Examples" if len(description.examples) > 1 else "Example"
        document += section(title, [Verbatim("\n".join(description.examples))])
    return document + _sections(parameters(name))


def _sections(groups: Groups) -> Document:
    document: Document = []
    for title, rows in groups.items():
        document += section(title, [Table([LEFT, WRAP], rows, depth=1)])
    return document


def usage(name: str) -> str:
    command = table.build(name)
    words = ["loki", name]
    for argument in table.positional_params(command):
        placeholder = _placeholder(argument)
        words.append(placeholder if argument.required else f"[{placeholder}]")
    for option in table.option_params(command):
        if option.required:
            words += [option.opts[0], _placeholder(option)]
    return " ".join([*words, "[OPTIONS]"])


def parameters(name: str) -> Groups:
    """Return the spelling and the help of each of a command's parameters, by group."""
    command = table.build(name)
    groups: Groups = {}
    for argument in table.positional_params(command):
        groups.setdefault("Arguments", []).append((code(_placeholder(argument)), prose(argument.help or "")))
    for option in table.option_params(command):
        spelling = ", ".join(sorted(option.opts, key=len) + option.secondary_opts)
        if not option.is_flag:
            spelling += f" {_placeholder(option)}"
        groups.setdefault(option.rich_help_panel or "Options", []).append((code(spelling), prose(option.help or "")))
    return groups


def _placeholder(param: TyperArgument | TyperOption) -> str:
    return (param.metavar or param.name).upper()


def described(name: str) -> Description:
    """Split a command's docstring into its paragraphs and its examples."""
    description = Description([], [])
    docstring = inspect.getdoc(table.function(name)) or ""
    for block in docstring.split("\n\n"):
        if block.startswith("$ "):
            description.examples.extend(example.removeprefix("$ ") for example in block.split("\n"))
        else:
            description.paragraphs.append(block)
    return description
