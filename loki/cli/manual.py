"""The help, made from the commands' docstrings and options. docs/commands.md is the same pages as Markdown."""

import inspect

from typer.core import TyperOption

from loki.cli import table
from loki.views.document import GAP, Document, Paragraph, Part, Span, Table, Verbatim, code, dim, line, prose, section


def index() -> Document:
    groups: dict[str, list[tuple[Part, Part]]] = {}
    width = max(map(len, table.COMMANDS))
    for name, (_, group) in table.COMMANDS.items():
        rows = groups.setdefault(group, [])
        rows.append((code(name.ljust(width)), prose(table.summary(name))))
        if group == table.EVERYDAY:
            rows.append((None, dim(f"$ {described(name)[1][0]}")))
    return [
        Paragraph(line(Span("Loki", "bold"), " turns a spec into checked commits, with coding agents in parallel.")),
        GAP,
        Paragraph(line(Span("Usage: ", "bold"), "loki COMMAND [OPTIONS]")),
        *(block for group, rows in groups.items() for block in section(group, [Table("lw", rows, depth=1)])),
        GAP,
        Paragraph(prose("`loki COMMAND --help` has its options and examples; `loki --version` has the version.")),
    ]


def page(name: str) -> Document:
    text, examples = described(name)
    return [
        Paragraph(line(Span("Usage: ", "bold"), usage(name))),
        *(block for each in text for block in (GAP, Paragraph(prose(each)))),
        *section("Examples" if len(examples) > 1 else "Example", [Verbatim("\n".join(examples))] if examples else []),
        *(block for group, rows in parameters(name).items() for block in section(group, [Table("lw", rows, depth=1)])),
    ]


def usage(name: str) -> str:
    words = []
    for param in table.build(name).params:
        metavar = (param.metavar or param.name or "").upper()
        if not isinstance(param, TyperOption):
            words.append(metavar if param.required else f"[{metavar}]")
        elif param.required:
            words.append(f"{param.opts[0]} {metavar}")
    return " ".join(["loki", name, *words, "[OPTIONS]"])


def parameters(name: str) -> dict[str, list[tuple[Part, Part]]]:
    """Each one's spelling and help, by group."""
    groups: dict[str, list[tuple[Part, Part]]] = {"Arguments": []}
    for param in table.build(name).params:
        spelling, group = (param.metavar or param.name or "").upper(), "Arguments"
        if isinstance(param, TyperOption):
            flags = ", ".join(sorted(param.opts, key=len) + param.secondary_opts)
            spelling, group = flags if param.is_flag else f"{flags} {spelling}", param.rich_help_panel or "Options"
        groups.setdefault(group, []).append((code(spelling), prose(getattr(param, "help", None) or "")))
    return {group: rows for group, rows in groups.items() if rows}


def described(name: str) -> tuple[list[str], list[str]]:
    """The paragraphs of its docstring, and its examples."""
    blocks = (inspect.getdoc(table.function(name)) or "").split("\n\n")
    examples = [each.removeprefix("$ ") for block in blocks if block.startswith("$ ") for each in block.split("\n")]
    return [block for block in blocks if not block.startswith("$ ")], examples
