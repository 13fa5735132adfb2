"""Lists the commands that a user may want to type next."""

from collections.abc import Sequence
from typing import NamedTuple

from loki.contract.text import command_line
from loki.views.document import Document, Verbatim

_BEGIN_A_SESSION = ("loki start", "loki plan", "loki demo")


class Suggestion(NamedTuple):
    command: str
    purpose: str


def suggestions(steps: Sequence[Suggestion], named_session: str | None) -> Document:
    """List commands with their purposes as comments. They are never wrapped or cut, so that each can be copied.

    A session that the user has named may not be the latest, so the commands name it too.
    """
    if not steps:
        return []
    steps = [Suggestion(_for_session(step.command, named_session), step.purpose) for step in steps]
    width = max((len(step.command) for step in steps if step.purpose), default=0)
    lines = []
    for step in steps:
        if step.purpose:
            lines.append(f"{step.command:{width}}  # {step.purpose}")
        else:
            lines.append(step.command)
    return [Verbatim("\n".join(lines))]


def answer_command(task_id: str) -> str:
    """Return the command that answers a task's question, with a placeholder for the answer."""
    return command_line("loki", "inject", "--task", task_id) + ' "..."'


def _for_session(command: str, session_id: str | None) -> str:
    if session_id and command.startswith("loki ") and not command.startswith(_BEGIN_A_SESSION):
        return f"{command} {command_line('-s', session_id)}"
    return command
