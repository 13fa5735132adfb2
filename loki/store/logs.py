"""Readable agent and check output: a file for each agent, and one for all of them in order."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from loki.contract.text import clip, count
from loki.files import safe_name
from loki.store import lines
from loki.store.home import private

MOST_BYTES = 10_000_000
"""What one task's log takes whole. Of further output, only the last lines before each of Loki's own are kept."""

_LAST_LINES = 100
_LAST_LINE_CHARS = 500
_STAMP_BYTES = len("00:00:00 \n")


def log_file(folder: Path, name: str | None) -> Path:
    return folder / "all.txt" if name is None else folder / f"{safe_name(name)}.log"


class _Entry(NamedTuple):
    stamp: str
    name: str
    text: str
    is_lokis: bool


class Logs:
    """Collects text until `flush`, so that a talkative agent costs few writes. Another thread may flush."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._waiting: deque[_Entry] = deque()
        self._caps: dict[str, _Cap] = {}

    def add(self, name: str, text: str, is_lokis: bool = False) -> None:
        """`is_lokis` marks Loki's own word on a task, which is kept even in a full log."""
        self._waiting.append(_Entry(time.strftime("%H:%M:%S"), name, text, is_lokis))

    def flush(self) -> None:
        by_file: dict[str | None, list[str]] = defaultdict(list)
        for _ in range(len(self._waiting)):
            entry = self._waiting.popleft()
            label = entry.name.strip("()") or entry.name
            for line in self._cap(entry.name).admit(entry):
                by_file[entry.name].append(f"{entry.stamp} {line}\n")
                by_file[None].append(f"{entry.stamp} [{label}] {line}\n")
        for file, texts in by_file.items():
            lines.append(log_file(private(self._folder), file), "".join(texts).encode())

    def _cap(self, name: str) -> _Cap:
        if name not in self._caps:
            file = log_file(self._folder, name)
            self._caps[name] = _Cap(file.stat().st_size if file.exists() else 0)
        return self._caps[name]


class _Cap:
    """Decides which lines one log takes. The file is only ever appended to, so a reader can follow it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._last_lines: deque[str] = deque(maxlen=_LAST_LINES)
        self._held_back = 0

    def admit(self, entry: _Entry) -> Iterator[str]:
        if entry.is_lokis:
            yield from self._release()
        for line in entry.text.split("\n"):
            self._size += len(line.encode()) + _STAMP_BYTES
            if entry.is_lokis or self._size <= MOST_BYTES:
                yield line
                continue
            if not self._held_back:
                yield f"-- This log is over {MOST_BYTES // 1_000_000} MB. The last lines follow when this step ends."
            self._held_back += 1
            self._last_lines.append(clip(line, _LAST_LINE_CHARS).replace("\n", " "))

    def _release(self) -> Iterator[str]:
        left_out = self._held_back - len(self._last_lines)
        if left_out:
            yield f"-- {count(left_out, 'line')} left out."
        yield from self._last_lines
        self._last_lines.clear()
        self._held_back = 0
