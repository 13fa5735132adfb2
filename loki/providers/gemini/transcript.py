"""Follows the file in which Gemini CLI saves a conversation.

It holds what ACP does not tell: the tokens and the model of each reply, and the arguments of a call that was denied.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loki.contract.session import Usage
from loki.providers import wire
from loki.providers.gemini import config
from loki.providers.wire import Json, count, pick


class Transcript:
    def __init__(self, home: Path, worktree: Path, session: str) -> None:
        """`home` is that of a running CLI."""
        projects = pick(dict, config.read_json(home / ".gemini/projects.json"), "projects")
        project = pick(str, projects, str(worktree)) or pick(str, projects, str(worktree.resolve()))
        self._folder = config.user_folder() / "tmp" / project / "chats"
        self._ending = f"-{session[:8]}.jsonl"
        self._offsets: dict[Path, int] = {}
        self._counted: set[str] = set()
        self.failed_calls: dict[str, Json] = {}
        """The calls that have failed, by id."""

    def prepare_to_load(self) -> None:
        """Version 0.61 overwrites a conversation that it loads in the minute in which it began, by the file's name."""
        for file in self._files():
            stem = file.name.removesuffix(self._ending)
            renamed = file.with_name(f"{stem}-loaded{self._ending}")
            if not stem.endswith("-loaded") and not renamed.exists():
                with suppress(OSError):
                    file.rename(renamed)

    def new_replies(self) -> list[tuple[str, Usage]]:
        """The model and the tokens of each reply that has been saved since the last call."""
        replies = []
        for record in self._new_records():
            for call in pick(list, record, "toolCalls"):
                if pick(str, call, "status") == "error":
                    self.failed_calls[pick(str, call, "id")] = call
            record_id = pick(str, record, "id")
            if pick(dict, record, "tokens") and record_id not in self._counted:
                self._counted.add(record_id)
                replies.append((pick(str, record, "model"), _tokens(record["tokens"])))
        return replies

    def _files(self) -> list[Path]:
        return [file for file in self._folder.glob("session-*") if file.name.endswith(self._ending)]

    def _new_records(self) -> Iterator[Json]:
        for file in self._files():
            offset = self._offsets.get(file, 0)
            with suppress(OSError), file.open("rb") as stream:
                if offset > file.stat().st_size:  # it has been written anew
                    offset = 0
                stream.seek(offset)
                whole_lines, newline, _ = stream.read().rpartition(b"\n")
                self._offsets[file] = offset + len(whole_lines) + len(newline)
                for line in whole_lines.split(b"\n"):
                    yield wire.parse(line.decode(errors="replace")) or {}


def _tokens(tokens: Json) -> Usage:
    cached = count(tokens, "cached")
    return Usage(
        input_tokens=max(count(tokens, "input") - cached, 0) + count(tokens, "tool"),
        cached_tokens=cached,
        output_tokens=count(tokens, "output") + count(tokens, "thoughts"),
    )
