"""All the children of one supervisor."""

import asyncio
import itertools
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from loki.sandbox import guard, owner
from loki.sandbox.child import STOP_GRACE, Child, SpawnSpec
from loki.sandbox.clock import Clock
from loki.waiting import undisturbed


class ProcessTree:
    def __init__(self, run: str, guard_pid: int | None = None) -> None:
        self.clock = Clock()
        self._prefix = f"{run}:"
        self._guard = guard_pid
        self._census = owner.Census(self._prefix)
        self._census.adopted_from = self._adopted_from
        self._numbers = itertools.count(1)
        self._children: dict[str, Child] = {}
        self._frozen: set[psutil.Process] = set()

    async def spawn(self, argv: Sequence[str], place: SpawnSpec, label: str = "", merge_stderr: bool = False) -> Child:
        """Raises OSError if the program cannot be started."""
        await self.clock.ticking.wait()
        marker = f"{self._prefix}{next(self._numbers)}:"
        names = [owner.MARKER, *(name for name in place.env if name.endswith(owner.MARKER))]
        place = replace(place, env={**place.env, **dict.fromkeys(names, marker)})

        def ending(grace: float) -> Iterator[float]:
            return owner.ending(self._census, marker, _roots([child]), grace)

        child = Child(label, marker, self.clock.now, ending)

        async def start() -> None:
            await child.start(argv, place, merge_stderr)
            self._children[marker] = child
            child.gone.add_done_callback(lambda _: self._children.pop(marker))
            if not self.clock.ticking.is_set():
                self.freeze()

        try:
            await undisturbed(start())
        except asyncio.CancelledError:
            if marker in self._children:
                await undisturbed(child.end())
            raise
        return child

    def freeze(self) -> None:
        self.clock.pause()
        self._frozen |= owner.freeze(self._census, self._prefix, self._all_roots())

    def thaw(self) -> None:
        owner.send(self._frozen, signal.SIGCONT)
        self._frozen.clear()
        self.clock.resume()

    async def end(self) -> None:
        for pause in owner.ending(self._census, self._prefix, self._all_roots(), STOP_GRACE):
            await asyncio.sleep(pause)

    async def disown_orphans(self) -> None:
        """From here on an unmarked orphan is the user's, such as a server that a deployment starts."""
        await self.end()
        if self._guard == os.getppid():
            os.kill(os.getppid(), guard.DISOWN)
        self._guard = None

    def use(self) -> Iterator[tuple[str, float, int]]:
        """The label, CPU seconds and resident bytes of each labelled child's tree."""
        for marker, child in self._children.items():
            if child.label:
                cpu, memory = 0.0, 0
                for process in self._census.find(marker, _roots([child])):
                    with suppress(psutil.Error):
                        cpu += sum(process.cpu_times()[:4])
                        memory += process.memory_info().rss
                yield child.label, cpu, memory

    def _adopted_from(self, process: psutil.Process) -> str:
        """A server that sets its process title loses its marker. As an orphan, its folder tells whose it is."""
        if process.ppid() != self._guard or process.pid == os.getpid():
            return ""
        folder = Path(process.cwd())
        return next((marker for marker, child in self._children.items() if folder.is_relative_to(child.cwd)), "")

    def _all_roots(self) -> list[int]:
        """Our children, and the orphans that the guard has adopted."""
        return _roots(list(self._children.values())) + (owner.adopted(self._guard) if self._guard else [])


def _roots(children: list[Child]) -> list[int]:
    return [child.pid for child in children if not child.exited.done()]
