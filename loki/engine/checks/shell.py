"""Runs one shell command to its end, and keeps the useful part of its output."""

import asyncio
import re
from collections import deque
from dataclasses import dataclass

from loki.contract.text import TELLING, clip, duration
from loki.engine.run import Run
from loki.sandbox.child import SpawnSpec
from loki.waiting import cancel, undisturbed

_HEAD, _NOTABLE, _TAIL = 15, 25, 80
_ALL_WELL = re.compile(r"(?:\S+ )?[.sx]+ +\[ *\d+%\]")  # a row of pytest's dots
_MOST_CHARS = 6000
_GRACE = 0.5


@dataclass
class Outcome:
    command: str
    code: int
    output: str
    seconds: float
    timed_out: bool = False
    failures: frozenset[str] | None = None
    """The tests that failed, if it gave per-test results."""

    @property
    def passed(self) -> bool:
        return self.code == 0 and not self.timed_out

    @property
    def verdict(self) -> str:
        if self.timed_out:
            return f"`{self.command}` timed out after {duration(self.seconds)}"
        return f"`{self.command}` " + ("passed" if self.passed else f"failed with exit code {self.code}")

    @property
    def transcript(self) -> str:
        return "\n".join(filter(None, (f"$ {self.command}", self.output, self.verdict)))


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
        if len(self._tail) > _TAIL:
            old, kept = self._tail.popleft(), len(self._head)
            if kept < _HEAD or (kept < _HEAD + _NOTABLE and TELLING.search(old)):
                self._head.append(old)
            else:
                self._dropped += 1

    def lines(self) -> list[str]:
        return [*self._head, *[f"[… {self._dropped} lines left out …]"] * bool(self._dropped), *self._tail]


def trimmed(run: Run, excerpt: Excerpt) -> str:
    # A progress bar redraws its line after a carriage return; only its last state counts.
    lines = (run.ledger.secrets.conceal(line.rstrip("\r").rpartition("\r")[2]) for line in excerpt.lines())
    return clip("\n".join(clip(line, 500) for line in lines).strip(), _MOST_CHARS)


async def execute(
    run: Run, command: str, place: SpawnSpec, *, stdin: str = "", argv: list[str] | None = None
) -> Outcome:
    """Its stdin is closed after `stdin`, and its whole tree is gone afterwards. `argv` wraps the command."""
    script = run.ledger.secrets.reveal(command)
    child = await run.family.spawn([*(argv or ["/bin/sh", "-c"]), script], place, merge_stderr=True)
    excerpt, began = Excerpt(), run.clock.now()

    async def read() -> None:
        async for line in child.lines(65536):
            excerpt.add(line)
        await asyncio.wait([child.exited])

    child.send(stdin)
    child.close_stdin()
    reading = asyncio.create_task(read())
    try:
        in_time = await run.clock.until(reading, lambda: began + run.settings.check_timeout)
    finally:
        seconds = run.clock.now() - began
        await cancel(reading)
        code = await undisturbed(child.end(_GRACE))
    return Outcome(command, code, trimmed(run, excerpt), seconds, timed_out=not in_time)
