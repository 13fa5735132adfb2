"""docs/commands.md, from the same docstrings and options as `--help`."""

from itertools import chain

from loki.cli import manual, table
from loki.cli.live.approval import PLAN_BINDINGS
from loki.cli.live.bindings import BINDINGS
from loki.cli.live.keymap import explanations
from loki.views.document import LEFT, Paragraph, Table, Verbatim, code, prose
from loki.views.markdown import markdown

_HEAD = """\
# Commands

<!-- Generated from the commands' help by `python -m tests.regenerate`. -->

Every command works from any folder of the repository. With `--json`, stdout holds one JSON value, which is an
`ApiError` on failure; `events`, `logs -f` and `status --watch` print one per line. When stdout is not a terminal, or
`CI` is set, there are no escape codes and no live view. `NO_COLOR` turns colour off.

## Keys in the live view

The live view lists the tasks. Where the window has room, a lower pane shows the selected task or, until you select
one, the first that runs. The terminal's bell rings when a task asks or fails and when the session ends, and the
terminal's title says what waits for you.
"""
_PLAN = "When a plan [waits for your approval](daily.md#approving-the-plan), the view shows it, with these keys:\n"
_OTHER_KEYS = [
    ("Ctrl-C", "In `start`, `resume` and `prompt`, stop the session. Elsewhere, leave the view."),
    ("Ctrl-W, Ctrl-U, Alt-B, Alt-F", "Edit a note or an answer, as in a shell. Alt-Enter starts a new line."),
]
_SHARE_FLAGS_WITH_START = ("resume", "prompt")


def commands():
    parts = [_HEAD, _keys([*explanations(BINDINGS), *_OTHER_KEYS]), _PLAN, _keys(explanations(PLAN_BINDINGS))]
    group = None
    for name, entry in table.COMMANDS.items():
        if entry.group != group:
            group = entry.group
            parts.append(f"## {group}\n")
        parts.append(f"### `{manual.usage(name).removesuffix(' [OPTIONS]')}`\n\n{markdown(_command(name))}")
    return "\n".join(parts)


def _keys(keys):
    rows = [(code(key), prose(does)) for key, does in keys]
    return markdown([Table([LEFT, LEFT], rows, ("Key", "Does"))])


def _command(name):
    texts, examples = manual.described(name)
    rows = _parameters(name)
    if name in _SHARE_FLAGS_WITH_START:
        shared = _parameters("start")
        missing = [row[0].text.split()[0] for row in shared if row not in rows and row[0].text != "SPEC"]
        listed = ", ".join(f"`{flag}`" for flag in missing)
        texts.append(f"It also takes the options of `start`, except {listed}.")
        rows = [row for row in rows if row not in shared]
    document = [Paragraph(prose(text)) for text in texts]
    if examples:
        document.append(Verbatim("\n".join(examples)))
    if rows:
        document.append(Table([LEFT, LEFT], rows, ("Argument or option", "Meaning")))
    return document


def _parameters(name):
    return list(chain.from_iterable(manual.parameters(name).values()))
