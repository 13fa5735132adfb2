"""Reads the items of a Codex turn, and writes its input."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from loki.providers.wire import Json, pick, relative

_TOOLS = {
    "commandExecution": "shell",
    "fileChange": "apply_patch",
    "webSearch": "web_search",
    "imageView": "view_image",
}
FROM_MODEL = {*_TOOLS, "agentMessage", "reasoning", "plan", "mcpToolCall"}
_VERBS = {"add": "write", "delete": "delete"}
_LONGEST_SPLIT = 10_000  # the time of `shlex.split` grows with the square of a word's length
_FORBIDDEN = re.compile(r'Rejected\(\\"`(.{1,2000}?)` rejected: ')


def tool_name(item: Json) -> str:
    """The tool that an item is a call of. Empty for any other item."""
    return _TOOLS.get(pick(str, item, "type")) or pick(str, item, "tool")


def steps(item: Json, worktree: Path) -> list[str]:
    """A tool call as the status shows it: one line, or one for each file that it changes."""
    match item.get("type"):
        case "commandExecution":
            return [command_step(pick(str, item, "command"))]
        case "fileChange":
            return [_change(change, worktree) for change in pick(list, item, "changes")]
        case _:
            return [f"{tool_name(item)} {pick(str, item, 'query')}".strip()]


def _change(change: object, worktree: Path) -> str:
    verb = _VERBS.get(pick(str, change, "kind", "type"), "edit")
    return f"{verb} {relative(pick(str, change, 'path'), worktree)}"


def command_step(command: str) -> str:
    """What the model wrote, without the `sh -c` around it."""
    if len(command) <= _LONGEST_SPLIT:
        with suppress(ValueError):
            match shlex.split(command):
                case [_, "-c" | "-lc", inner]:
                    return f"$ {inner}"
    return f"$ {command}"


def forbidden_commands(stderr: str) -> list[str]:
    """The commands that the user's rules have forbidden. They get no item, only a line in Codex's log."""
    return [command_step(command) for command in _FORBIDDEN.findall(stderr)]


def text_input(text: str, skills: list[str]) -> list[Json]:
    """Codex attaches a skill whose name follows a `$` within one part, so the text is parted between the two."""
    parts = [text]
    if names := "|".join(re.escape(name) for name in skills if name):
        parts = re.split(rf"(?<=\$)(?={names})", text)
    return [{"type": "text", "text": part} for part in parts]
