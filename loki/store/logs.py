"""Readable agent and check output: a file for each agent, and one for all of them in order."""

import time
from collections import defaultdict, deque
from pathlib import Path

from loki.files import safe_name
from loki.store import lines
from loki.store.home import private


def log_file(folder: Path, name: str | None) -> Path:
    return folder / "all.txt" if name is None else folder / f"{safe_name(name)}.log"


class Logs:
    """Collects text until `flush`, so that a talkative agent costs few writes. Another thread may flush."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._waiting: deque[tuple[str, str, str]] = deque()

    def add(self, name: str, text: str) -> None:
        self._waiting.append((time.strftime("%H:%M:%S"), name, text))

    def flush(self) -> None:
        by_file: dict[str | None, list[str]] = defaultdict(list)
        for _ in range(len(self._waiting)):
            stamp, name, text = self._waiting.popleft()
            label = name.strip("()") or name
            for line in text.split("\n"):
                by_file[name].append(f"{stamp} {line}\n")
                by_file[None].append(f"{stamp} [{label}] {line}\n")
        for file, texts in by_file.items():
            lines.append(log_file(private(self._folder), file), "".join(texts).encode())
