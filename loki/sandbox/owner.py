"""Tells which processes are ours, and signals them.

Agent CLIs start each command in a new OS session, so a process group is not enough. A process is ours
if its environment holds our marker or it descends from one of ours. psutil compares the creation time
before each signal, so a reused pid is never hit.
"""

import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import psutil

MARKER = "LOKI_OWNER"
"""A variable whose name ends in this is a marker, so that an adapter can copy it past a CLI's filter."""

_TRUST_SECONDS = 2.0  # far less than pids take to come round again
_POLL_SECONDS = 0.005


class Census:
    """Lists processes by marker. It remembers for a moment which are strangers, so bursts are cheap."""

    def __init__(self, family: str) -> None:
        self.adopted_from: Callable[[psutil.Process], str] = lambda process: ""
        """The marker that an unmarked process counts as having."""
        self._family = family
        self._born = time.time()
        self._markers: dict[int, str] = {}
        self._read_at = 0.0

    def find(self, prefix: str, roots: Iterable[int] = ()) -> list[psutil.Process]:
        """The live processes whose marker starts with `prefix`, the roots, and all their descendants."""
        if time.monotonic() - self._read_at > _TRUST_SECONDS:
            self._markers, self._read_at = {}, time.monotonic()
        found: list[psutil.Process] = []
        unmarked: dict[int, list[psutil.Process]] = {}
        ours = set(roots)
        for pid in psutil.pids():
            known = self._markers.get(pid)
            if known is not None and pid not in ours and not known.startswith(prefix):
                continue
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                with process.oneshot():
                    if process.status() == psutil.STATUS_ZOMBIE:
                        continue
                    marker = self._marker(process) or self.adopted_from(process)
                    if pid in ours or marker.startswith(prefix):
                        found.append(process)
                    else:
                        unmarked.setdefault(process.ppid(), []).append(process)
        for process in found:  # grows as it goes
            found += unmarked.pop(process.pid, [])
        return [process for process in found if process.pid != os.getpid()]

    def _marker(self, process: psutil.Process) -> str:
        marker = ""
        with suppress(psutil.AccessDenied, psutil.NoSuchProcess):
            marker = next((value for name, value in process.environ().items() if name.endswith(MARKER)), "")
        if marker.startswith(self._family) or process.create_time() < self._born - 2:
            self._markers[process.pid] = marker
        return marker


def adopted(guard: int) -> list[int]:
    """The guard's children, other than this process."""
    if guard not in (os.getpid(), os.getppid()):  # it has gone, and its pid may be a stranger's
        return []
    return [child.pid for child in psutil.Process(guard).children() if child.pid != os.getpid()]


def send(processes: Iterable[psutil.Process], *signals: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):  # one that has gone already is routine
            for each in signals:
                process.send_signal(each)


def freeze(census: Census, prefix: str, roots: Iterable[int] = ()) -> set[psutil.Process]:
    """Stop them all. It goes round until nothing is new, since one may fork before it stops."""
    frozen: set[psutil.Process] = set()
    while new := set(census.find(prefix, roots)) - frozen:
        send(new, signal.SIGSTOP)
        frozen |= new
    return frozen


def ending(census: Census, prefix: str, roots: Iterable[int], grace: float) -> Iterator[float]:
    """Ask, allow the grace period, then force. Yields how long to sleep, so any kind of caller can wait."""
    asked = census.find(prefix, roots)
    if not asked:
        return
    if grace:
        send(asked, signal.SIGTERM, signal.SIGCONT)
        yield from _outwait(asked, grace)
    while left := freeze(census, prefix, [process.pid for process in asked if _alive(process)]):
        send(left, signal.SIGKILL)
        yield from _outwait(left, 5)
        if any(map(_alive, left)):
            return  # stuck in the kernel, or not ours to signal


def end_now(prefix: str, roots: Iterable[int] = ()) -> None:
    for pause in ending(Census(prefix), prefix, roots, grace=0):
        time.sleep(pause)


def _outwait(processes: Iterable[psutil.Process], seconds: float) -> Iterator[float]:
    deadline = time.monotonic() + seconds
    for process in processes:
        while _alive(process) and time.monotonic() < deadline:
            yield _POLL_SECONDS


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
