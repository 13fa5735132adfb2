"""Measures whether this machine has room for one more check."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from loki.waiting import offload

SAMPLE_SECONDS = 1.0
_FULL_CPU = 0.9
_OWN_SHARE = 0.5
_LEAST_FREE_MEMORY = 0.05


class _Sample(NamedTuple):
    at: float
    idle_seconds: float
    own_seconds: float


class Load:
    """Other people's load holds nothing back: waiting for it could take for ever, and would not ease it."""

    def __init__(self) -> None:
        self.cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._last: _Sample | None = None
        self._is_cpu_full = False

    def is_full(self, running: int) -> bool:
        """One check may always run, and while memory lasts, so may one for each core."""
        if not running:
            return False
        memory = psutil.virtual_memory()
        if memory.available < memory.total * _LEAST_FREE_MEMORY:
            return True
        return running >= self.cores and self._is_cpu_full

    async def measure(self) -> None:
        """Judge the CPU by the time since the last call, if that was just now."""
        last = self._last
        now = await offload(_sample)
        self._last = now
        if last and now.at - last.at < 3 * SAMPLE_SECONDS:
            available = (now.at - last.at) * self.cores
            is_busy = now.idle_seconds - last.idle_seconds < available * (1 - _FULL_CPU)
            self._is_cpu_full = is_busy and now.own_seconds - last.own_seconds > available * _OWN_SHARE


def _sample() -> _Sample:
    """The time of a process that has ended is counted with its parent."""
    supervisor = psutil.Process()
    own = sum(supervisor.cpu_times()[2:4])
    for process in supervisor.children(recursive=True):
        with suppress(psutil.Error):
            own += sum(process.cpu_times()[:4])
    return _Sample(time.monotonic(), psutil.cpu_times().idle, own)
