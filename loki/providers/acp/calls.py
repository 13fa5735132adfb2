"""Reads ACP's tool calls and token counts."""

from pathlib import Path

from loki.contract.session import Usage
from loki.providers.wire import Json, count, pick, relative


def path_of(call: Json) -> str:
    """The first file that a call concerns, if any."""
    locations = pick(list, call, "locations")
    return pick(str, locations[0], "path") if locations else ""


def describe(call: Json, worktree: Path) -> str:
    """A tool call as the status shows it."""
    kind = pick(str, call, "kind") or "other"
    title = pick(str, call, "title")
    if kind == "execute" and title:
        return f"$ {title}"
    if path := path_of(call):
        return f"{kind} {relative(path, worktree)}"
    return title


def printed_by(call: Json) -> str:
    parts = [pick(str, part, "content", "text") for part in pick(list, call, "content")]
    return "\n".join(part for part in parts if part)


def diffs_of(call: Json) -> list[Json]:
    return [part for part in pick(list, call, "content") if pick(str, part, "type") == "diff"]


def tokens(usage: Json) -> Usage:
    """The counts with which a prompt ends."""
    sent = count(usage, "inputTokens")
    output = count(usage, "outputTokens")
    cached = count(usage, "cachedReadTokens")
    total = count(usage, "totalTokens")
    if total and total < sent + output + cached:  # then `inputTokens` includes the cached ones
        sent = max(sent - cached, 0)
    return Usage(
        input_tokens=sent + count(usage, "cachedWriteTokens"),
        cached_tokens=cached,
        output_tokens=output + count(usage, "thoughtTokens"),
    )
