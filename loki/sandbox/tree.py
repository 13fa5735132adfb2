"""All the children of one supervisor."""

import asyncio
import itertools
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from loki.sandbox import guard, owner
from loki.sandbox.child import STOP_GRACE, Child
from loki.sandbox.clock import Clock
from loki.sandbox.spawning import SpawnSpec
from loki.waiting import undisturbed


class ProcessTree:
    def __init__(self, run: str, guard_pid: int | None = None) -> None:
        """`run` is the guard's marker, which may be followed by a colon and the name of a part of the run."""
        self.clock = Clock()
        self._prefix = f"{run}:"
        self._guard = guard_pid
        self._sessions = guard.sessions_folder(run.partition(":")[0])
        self._census = owner.Census(self._prefix, self._infer_marker)
        # One thread does all the scans, in order. In the shared pool a stop would wait behind slow git work.
        self._scanner = ThreadPoolExecutor(1)
        self._numbers = itertools.count(1)
        self._children: dict[str, Child] = {}
        self._frozen: set[psutil.Process] = set()

    async def spawn(self, argv: Sequence[str], spec: SpawnSpec, label: str = "", merge_stderr: bool = False) -> Child:
        """Raises OSError if the program cannot be started."""
        await self.clock.ticking.wait()
        marker = f"{self._prefix}{next(self._numbers)}:"
        child = Child(_marked(spec, marker), label, marker, self.clock.now, self._end_child)
        try:
            await undisturbed(self._start(child, argv, merge_stderr))
        except asyncio.CancelledError:
            if marker in self._children:
                await undisturbed(child.end())
            raise
        return child

    async def pause(self) -> None:
        """Freeze every process, and the clock. A later `resume` waits its turn in the scanning thread."""
        self.clock.pause()
        await self._scan(self._freeze_all)

    async def resume(self) -> None:
        self.clock.resume()
        await self._scan(self._thaw_all)

    async def end(self) -> None:
        roots = await self._scan(self._all_roots)
        fenced = _fenced(self._live_children())
        await self._step_through(owner.ending(self._census, self._prefix, roots, STOP_GRACE, fenced))

    async def disown_orphans(self) -> None:
        """From here on an unmarked orphan is the user's, such as a server that a deployment starts."""
        await self.end()
        if self._guard == os.getppid():
            os.kill(os.getppid(), guard.DISOWN)
        self._guard = None

    async def use(self) -> list[tuple[str, float, int]]:
        """The label, CPU seconds and resident bytes of each labelled child's tree."""
        labelled = [child for child in self._live_children() if child.label]
        return await self._scan(lambda: [self._use_of(child) for child in labelled])

    async def _start(self, child: Child, argv: Sequence[str], merge_stderr: bool) -> None:
        await child.start(argv, merge_stderr)
        self._children[child.marker] = child
        child.gone.add_done_callback(lambda _: self._children.pop(child.marker))
        if self._guard and not guard.ADOPTS:
            self._tell_guard_of(child)
        if not self.clock.ticking.is_set():
            await self.pause()

    def _tell_guard_of(self, child: Child) -> None:
        record = self._sessions / str(child.pid)
        self._sessions.mkdir(mode=0o700, parents=True, exist_ok=True)
        record.touch()
        child.gone.add_done_callback(lambda _: record.unlink(missing_ok=True))

    async def _end_child(self, child: Child, grace: float) -> None:
        ending = owner.ending(self._census, child.marker, _roots([child]), grace, _fenced([child]))
        await self._step_through(ending)

    async def _step_through(self, ending: Iterator[float]) -> None:
        while pause := await self._scan(lambda: next(ending, 0.0)):
            await asyncio.sleep(pause)

    def _scan[T](self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._scanner, work)

    def _freeze_all(self) -> None:
        self._frozen |= owner.freeze(self._census, self._prefix, self._all_roots())

    def _thaw_all(self) -> None:
        owner.send(self._frozen, signal.SIGCONT)
        self._frozen.clear()

    def _use_of(self, child: Child) -> tuple[str, float, int]:
        cpu_seconds = 0.0
        memory_bytes = 0
        for process in self._census.find(child.marker, _roots([child])):
            with suppress(psutil.Error):
                times = process.cpu_times()
                cpu_seconds += times.user + times.system + times.children_user + times.children_system
                memory_bytes += process.memory_info().rss
        return child.label, cpu_seconds, memory_bytes

    def _infer_marker(self, process: psutil.Process) -> str:
        """A server that sets its process title loses its marker. Its OS session or its folder tells whose it is."""
        if not self._guard or process.pid == os.getpid():
            return ""
        children = self._live_children()
        session = os.getsid(process.pid)
        parents = [child for child in children if child.pid == session]
        if not parents and process.ppid() == self._guard:
            folder = Path(process.cwd())
            parents = [child for child in children if folder.is_relative_to(child.cwd)]
        return parents[0].marker if parents else ""

    def _live_children(self) -> list[Child]:
        """A copy, which the scanning thread can go through while the event loop starts and ends children."""
        return list(self._children.values())

    def _all_roots(self) -> list[int]:
        """Our children, and the orphans that the guard has adopted."""
        orphans = owner.adopted(self._guard) if self._guard else []
        return _roots(self._live_children()) + orphans


def _marked(spec: SpawnSpec, marker: str) -> SpawnSpec:
    env = {**spec.env, owner.MARKER: marker}
    for name in spec.env:
        if name.endswith(owner.MARKER):
            env[name] = marker
    return replace(spec, env=env)


def _roots(children: list[Child]) -> list[int]:
    return [child.pid for child in children if not child.exited.done()]


def _fenced(children: list[Child]) -> dict[int, int]:
    running = [child for child in children if not child.exited.done()]
    return {child.pid: child.spec.fence.own_generations for child in running if child.spec.fence}
