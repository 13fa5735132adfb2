"""Runs one shell command to its end, and keeps the useful part of its output."""

import asyncio
import re
from collections import deque
from collections.abc import Callable, Sequence

from loki.contract.text import TELLING, clip
from loki.sandbox.spawning import SpawnSpec
from loki.sandbox.tree import ProcessTree
from loki.store.secrets import Secrets
from loki.waiting import cancel, undisturbed
from loki.workspace.base import CommandResult

LINE_BYTES = 65536
_HEAD_LINES = 15
_NOTABLE_LINES = 25
_TAIL_LINES = 80
_ALL_WELL = re.compile(r"(?:\S+ )?[.sx]+ +\[ *\d+%\]")  # a row of pytest's dots
_MOST_CHARS = 6000
_GRACE = 0.5


class Excerpt:
    """The first lines, the last lines, and those in between that speak of a failure."""

    def __init__(self) -> None:
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._dropped = 0

    def add(self, line: str) -> None:
        if _ALL_WELL.fullmatch(line):
            return
        self._tail.append(line)
        if len(self._tail) <= _TAIL_LINES:
            return
        oldest = self._tail.popleft()
        kept = len(self._head)
        if kept < _HEAD_LINES or (kept < _HEAD_LINES + _NOTABLE_LINES and TELLING.search(oldest)):
            self._head.append(oldest)
        else:
            self._dropped += 1

    def text(self, secrets: Secrets) -> str:
        gap = [f"[… {self._dropped} lines left out …]"] if self._dropped else []
        lines = []
        for line in (*self._head, *gap, *self._tail):
            last_state = line.rstrip("\r").rpartition("\r")[2]  # a progress bar redraws its line
            lines.append(clip(secrets.conceal(last_state), 500))
        return clip("\n".join(lines).strip(), _MOST_CHARS)


class Shell:
    def __init__(self, processes: ProcessTree, secrets: Secrets, timeout: float) -> None:
        self.secrets = secrets
        self._processes = processes
        self._timeout = timeout

    async def run(
        self,
        command: str,
        spec: SpawnSpec,
        stdin: str = "",
        shell: Sequence[str] = ("/bin/sh", "-c"),
        timeout: float | None = None,
        watch: Callable[[str], bool] = lambda line: True,
    ) -> CommandResult:
        """The command's stdin is closed after `stdin`, and its whole tree is gone afterwards.

        `watch` sees each line of output, and says whether it is worth showing.
        """
        clock = self._processes.clock
        child = await self._processes.spawn([*shell, self.secrets.reveal(command)], spec, merge_stderr=True)
        excerpt = Excerpt()
        began = clock.now()
        deadline = began + (timeout or self._timeout)

        async def read() -> None:
            async for line in child.lines(LINE_BYTES):
                if watch(line):
                    excerpt.add(line)
            await asyncio.wait([child.exited])

        child.send(stdin)
        child.close_stdin()
        reading = asyncio.create_task(read())
        try:
            in_time = await clock.until(reading, lambda: deadline)
        finally:
            seconds = clock.now() - began
            await cancel(reading)
            code = await undisturbed(child.end(_GRACE))
        return CommandResult(command, code, excerpt.text(self.secrets), seconds, timed_out=not in_time)
