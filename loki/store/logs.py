"""Readable agent and check output: a file for each agent, and one for all of them in order."""

import time
from pathlib import Path

from loki.files import safe_name
from loki.store import lines
from loki.store.home import private


def log_file(folder: Path, name: str | None) -> Path:
    return folder / "all.txt" if name is None else folder / f"{safe_name(name)}.log"


class Logs:
    """Collects lines until `flush`, so that a talkative agent costs few writes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._waiting: dict[str | None, list[str]] = {}

    def add(self, name: str, text: str) -> None:
        stamp = time.strftime("%H:%M:%S")
        own, shared = self._waiting.setdefault(name, []), self._waiting.setdefault(None, [])
        for line in text.split("\n"):
            own.append(f"{stamp} {line}\n")
            shared.append(f"{stamp} [{name.strip('()') or name}] {line}\n")

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for name, texts in waiting.items():
            lines.append(log_file(private(self._folder), name), "".join(texts).encode())
