"""Text from users, specs and agents, made fit to store and show."""

import re
import shlex

_ESCAPES = re.compile(
    r"\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # operating system commands: titles, links, the clipboard
    r"|\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
TELLING = re.compile(r"FAIL|ERROR|Error|error\b|panic|not ok|✗|✕|denied|refused")
"""Finds the lines of a tool's output that speak of a failure."""
_SECRET_NAME = re.compile(
    r"secret|credential|passw|token|^id_|\.(?:env|pem|key|p12|pfx|jks|kdbx|tfvars|tfstate)$", re.I
)


def plain(text: str) -> str:
    """Drop what a terminal would obey and what UTF-8 cannot hold. Tabs and newlines stay."""
    return _ESCAPES.sub("", text)


def one_line(text: str, limit: int = 200) -> str:
    """Squeeze text into one plain line of at most `limit` characters."""
    start = text[: limit * 8]  # enough to fill the line, however large the text is
    line = " ".join(plain(start).split())
    if len(line) <= limit:
        return line
    return line[: limit - 1] + "…"


def clip(text: str, limit: int) -> str:
    """Keep the start and, more of it, the end, where tools and agents put their verdict."""
    if len(text) <= limit:
        return text
    head = limit // 4
    tail = limit - head
    return f"{text[:head]}\n[… {len(text) - limit} characters left out …]\n{text[-tail:]}"


def end_of(text: str, limit: int) -> str:
    """The last `limit` characters as one plain line, with a mark where the start is cut off."""
    line = " ".join(plain(text[-limit * 8 :]).split())
    return line if len(line) <= limit else f"…{line[-limit:]}"


def command_line(*words: str) -> str:
    """Return a command that a hint can show and the user can paste: each word is quoted for the shell if it must be."""
    return shlex.join(map(plain, words))


def count(number: int, noun: str) -> str:
    """Put a number before its noun: `1 task`, `2 tasks`."""
    ending = "" if number == 1 else "s"
    return f"{number} {noun}{ending}"


def some(names: list[str], limit: int = 8) -> str:
    """List the first names, and count the rest: `a, b and 3 more`."""
    listed = plain(", ".join(names[:limit]))
    if len(names) <= limit:
        return listed
    return f"{listed} and {len(names) - limit} more"


def duration(seconds: float) -> str:
    """Spell a length of time in its two largest units: `2.5s`, `3m05s`, `1h20m`."""
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    if minutes:
        return f"{minutes}m{rest:02}s"
    return f"{rest}s"


def may_hold_secrets(relative_path: str) -> bool:
    """Whether a file is hidden, or named like a key or a password."""
    names = relative_path.split("/")
    return any(name.startswith(".") for name in names) or bool(_SECRET_NAME.search(names[-1]))
