"""docs/commands.md, from the same docstrings and options as `--help`."""

from loki.cli import manual, table
from loki.views.document import Paragraph, Table, Verbatim, prose
from loki.views.markdown import markdown

_HEAD = """\
# Commands

<!-- Generated from the commands' help by `python -m tests.regenerate`. -->

Every command works from any folder of the repository. With `--json`, stdout holds one JSON value, which is an
`ApiError` on failure; `events`, `logs -f` and `status --watch` print one per line. When stdout is not a terminal, or
`CI` is set, there are no escape codes and no live view. `NO_COLOR` turns colour off.

## Keys in the live view

| Key | Does |
| --- | --- |
| `i` | Type a note for all agents |
| `a` | Answer a task's question |
| `←` `→`, Home, End, Ctrl-W, Ctrl-U | Edit a note or an answer |
| `p` | Pause or resume |
| `s`, then `y` | Stop the session |
| `d` or `q` | Detach: the session goes on |
| `↑` `↓`, `l` | Select a task, and show or leave its live log |
| Ctrl-C | In `start`, `resume` and `prompt`, stop the session; elsewhere, leave |
"""


def commands():
    parts, seen, group = [_HEAD], [], None
    for name, (_, its_group) in table.COMMANDS.items():
        parts += [f"## {its_group}\n"] * (its_group != group)
        group, (text, examples) = its_group, manual.described(name)
        rows = [row for rows in manual.parameters(name).values() for row in rows]
        shares_flags = name in ("resume", "prompt")
        own = [row for row in rows if not (shares_flags and row in seen)]
        seen = rows if name == "start" else seen
        missing = ", ".join(f"`{row[0].text.split()[0]}`" for row in seen if row not in rows and row[0].text != "SPEC")
        document = [
            *(
                Paragraph(prose(each))
                for each in text + [f"It also takes the options of `start`, except {missing}."] * shares_flags
            ),
            *([Verbatim("\n".join(examples))] if examples else []),
            *([Table("ll", own, ("Argument or option", "Meaning"))] if own else []),
        ]
        parts.append(f"### `{manual.usage(name).removesuffix(' [OPTIONS]')}`\n\n{markdown(document)}")
    return "\n".join(parts)
