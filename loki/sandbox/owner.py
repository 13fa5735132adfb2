"""Tells which processes are ours, and signals them. Every function here blocks.

Agent CLIs start each command in a new OS session, so a process group is not enough. A process is ours
if its environment holds our marker or it descends from one of ours. psutil compares the creation time
before each signal, so a reused pid is never hit.
"""

import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress

import psutil

MARKER = "LOKI_OWNER"
"""A variable whose name ends in this is a marker, so that an adapter can copy it past a CLI's filter."""

_KERNEL_SESSION = 0  # its threads are often most of the process table, and none can be ours
_TRUST_SECONDS = 2.0  # far less than pids take to come round again
_CLOCK_SLACK_SECONDS = 2.0  # a process's creation time is only as exact as the time of boot
_FIRST_POLL_SECONDS = 0.001
_LONGEST_POLL_SECONDS = 0.016
_KILL_SECONDS = 5.0


class Census:
    """Lists processes by marker. It remembers for a moment which are strangers, so that bursts are cheap."""

    def __init__(self, run_prefix: str, infer_marker: Callable[[psutil.Process], str] = lambda _: "") -> None:
        """`infer_marker` gives the marker that a process without one counts as having."""
        self._run_prefix = run_prefix
        self._infer_marker = infer_marker
        self._created_at = time.time()
        self._markers: dict[int, str] = {}
        self._forgotten_at = 0.0

    def find(self, prefix: str, roots: Collection[int] = ()) -> list[psutil.Process]:
        """The live processes whose marker starts with `prefix`, the roots, and all their descendants."""
        found: list[psutil.Process] = []
        others_by_parent: dict[int, list[psutil.Process]] = defaultdict(list)
        for pid in self._candidates(prefix, roots):
            with suppress(psutil.Error, OSError):
                if os.getsid(pid) == _KERNEL_SESSION and pid not in roots:
                    continue
                process = psutil.Process(pid)
                with process.oneshot():
                    if process.status() == psutil.STATUS_ZOMBIE:
                        continue
                    if pid in roots or self._marker(process).startswith(prefix):
                        found.append(process)
                    else:
                        others_by_parent[process.ppid()].append(process)
        for process in found:  # the list grows, and so the loop reaches every generation
            found += others_by_parent.pop(process.pid, [])
        return [process for process in found if process.pid != os.getpid()]

    def _candidates(self, prefix: str, roots: Collection[int]) -> Iterator[int]:
        """All pids but those that are known to be someone else's."""
        if time.monotonic() - self._forgotten_at > _TRUST_SECONDS:
            self._markers = {}
            self._forgotten_at = time.monotonic()
        for pid in psutil.pids():
            known = self._markers.get(pid)
            if known is None or known.startswith(prefix) or pid in roots:
                yield pid

    def _marker(self, process: psutil.Process) -> str:
        marker = _marker_in_environment(process)
        is_older_than_us = process.create_time() < self._created_at - _CLOCK_SLACK_SECONDS
        if marker.startswith(self._run_prefix) or is_older_than_us:
            self._markers[process.pid] = marker
        return marker or self._infer_marker(process)


def _marker_in_environment(process: psutil.Process) -> str:
    with suppress(psutil.AccessDenied, psutil.NoSuchProcess):
        for name, value in process.environ().items():
            if name.endswith(MARKER):
                return value
    return ""


def adopted(guard: int) -> list[int]:
    """The guard's children, other than this process."""
    if guard not in (os.getpid(), os.getppid()):  # it has gone, and its pid may be a stranger's
        return []
    return [child.pid for child in psutil.Process(guard).children() if child.pid != os.getpid()]


def in_sessions(leaders: Collection[int]) -> list[int]:
    """The processes in the OS sessions that these have started."""
    members = []
    for pid in psutil.pids():
        with suppress(OSError):
            if os.getsid(pid) in leaders:
                members.append(pid)
    return members


def send(processes: Iterable[psutil.Process], sign: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):  # one that has gone already is routine
            process.send_signal(sign)


def freeze(census: Census, prefix: str, roots: Collection[int] = ()) -> set[psutil.Process]:
    """Stop them all. It goes round until nothing is new, since one may fork before it stops."""
    frozen: set[psutil.Process] = set()
    while True:
        new = set(census.find(prefix, roots)) - frozen
        if not new:
            return frozen
        send(new, signal.SIGSTOP)
        frozen |= new


def ending(
    census: Census, prefix: str, roots: Collection[int], grace: float, fenced: Mapping[int, int]
) -> Iterator[float]:
    """Ask, allow the grace period, then force. Yields how long to sleep, so that any kind of caller can wait.

    `fenced` gives `Fence.own_generations` for each root. Those processes are not asked, since they would leave at once
    with an exit code of their own.
    """
    found = census.find(prefix, roots)
    if not found:
        return
    spared = _fence_processes(found, fenced)
    asked = [process for process in found if process.pid not in spared]
    if grace and asked:
        send(asked, signal.SIGTERM)
        send(found, signal.SIGCONT)
        yield from _outwait(found, grace)
    while True:
        left = freeze(census, prefix, [process.pid for process in found if _is_alive(process)])
        if not left:
            return
        send(left, signal.SIGKILL)
        yield from _outwait(left, _KILL_SECONDS)
        if any(_is_alive(process) for process in left):
            return  # stuck in the kernel, or not ours to signal


def end_now(prefix: str, roots: Collection[int] = ()) -> None:
    for pause in ending(Census(prefix), prefix, roots, grace=0, fenced={}):
        time.sleep(pause)


def _fence_processes(found: list[psutil.Process], generations: Mapping[int, int]) -> set[int]:
    own = {pid for pid, count in generations.items() if count}
    for process in found:
        with suppress(psutil.Error):
            if generations.get(process.ppid(), 0) > 1:
                own.add(process.pid)
    return own


def _outwait(processes: Iterable[psutil.Process], seconds: float) -> Iterator[float]:
    deadline = time.monotonic() + seconds
    pause = _FIRST_POLL_SECONDS
    for process in processes:
        while _is_alive(process) and time.monotonic() < deadline:
            yield pause
            pause = min(pause * 2, _LONGEST_POLL_SECONDS)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
