"""`conversation.jsonl`: the session's memory, and the only source of an agent's context."""

import json
from collections import deque
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from loki.contract.base import now
from loki.contract.conversation import Kind, Message
from loki.contract.text import one_line
from loki.files import write_atomically
from loki.store import lines, state_file

VERSION = 1
CHARS_PER_TOKEN = 4
_WHOLE_TOKENS = 3000
_WHOLE_ENTRIES = 12
_SUMMARY_LINES = 24
_ROLES: dict[Kind, Literal["assistant", "system"]] = {"notes": "assistant", "summary": "system"}


class Conversation:
    """Holds the user's entries and the recent hand-overs whole, and a line for each hand-over before them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._empty()
        for number, line in enumerate(lines.Reader(path).new_lines(), 1):
            try:
                entry = json.loads(line)
                if entry["version"] != VERSION:
                    raise state_file.newer(path, entry["version"])
                self._take(Message.model_validate(entry))
            except ValueError, KeyError, TypeError, ValidationError:
                raise state_file.unreadable(path, f"line {number} is damaged") from None

    def _empty(self) -> None:
        self.last_id = 0
        self.from_user: list[Message] = []
        self.recent: deque[Message] = deque()
        self.summaries: deque[Message] = deque(maxlen=_SUMMARY_LINES)
        self.hand_overs: dict[str, str] = {}

    @property
    def last_id_of_user(self) -> int:
        return self.from_user[-1].id if self.from_user else 0

    def of_kind(self, kind: Kind) -> list[Message]:
        """The user's entries of one kind, the oldest first."""
        return [message for message in self.from_user if message.kind == kind]

    def add(self, kind: Kind, text: str, task_id: str | None = None) -> Message:
        """Append and sync, then fold the oldest hand-overs while there are too many."""
        message = self._write(kind, text, task_id)
        while self._has_too_many():
            oldest = self.recent[0]
            self._write("summary", one_line(oldest.text, 160), oldest.task_id, through=oldest.id)
        return message

    def clear(self) -> None:
        write_atomically(self._path, b"")
        self._empty()

    def messages(self) -> list[Message]:
        return sorted([*self.from_user, *self.summaries, *self.recent], key=lambda each: each.through or each.id)

    def _has_too_many(self) -> bool:
        tokens = sum(len(message.text) for message in self.recent) // CHARS_PER_TOKEN
        return len(self.recent) > _WHOLE_ENTRIES or (len(self.recent) > 1 and tokens > _WHOLE_TOKENS)

    def _write(self, kind: Kind, text: str, task_id: str | None, through: int | None = None) -> Message:
        message = Message(
            id=self.last_id + 1,
            role=_ROLES.get(kind, "user"),
            kind=kind,
            text=text,
            timestamp=now(),
            task_id=task_id,
            through=through,
        )
        line = json.dumps({"version": VERSION, **message.model_dump(mode="json")}, ensure_ascii=False)
        lines.append(self._path, f"{line}\n".encode(), sync=True)
        self._take(message)
        return message

    def _take(self, message: Message) -> None:
        self.last_id = message.id
        if message.role == "user":
            self.from_user.append(message)
        elif message.through is None:
            self.recent.append(message)
            self.hand_overs[message.task_id or ""] = message.text
        else:
            self.summaries.append(message)
            while self.recent and self.recent[0].id <= message.through:
                self.recent.popleft()
