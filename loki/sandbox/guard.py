"""The supervisor's parent: a small process that ends whatever a killed supervisor leaves behind."""

import ctypes
import os
import shutil
import signal
import sys
from pathlib import Path
from typing import NoReturn

from loki.sandbox import owner

DISOWN = signal.SIGUSR1
"""Tells the guard to leave unmarked orphans alone from now on."""

ADOPTS = sys.platform == "linux"
"""Whether orphans become the guard's children, so that even one that has cleared its environment is found."""

_PR_SET_CHILD_SUBREAPER = 36


def fork_guarded() -> tuple[str, str]:
    """Split in two. Only the child returns, with the run's marker and the path of its private temp folder."""
    run = os.urandom(6).hex()
    if ADOPTS:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    guard = _Guard(run)
    signal.signal(DISOWN, guard.disown)
    supervisor = os.fork()
    if supervisor:
        guard.watch(supervisor)
    os.setsid()  # a signal to the supervisor's group must not take the guard along
    return run, str(temp_folder(run))


def temp_folder(run: str) -> Path:
    return Path(os.environ.get("TMPDIR") or "/tmp").resolve() / f"loki-{run}"


def sessions_folder(run: str) -> Path:
    """Where the guard cannot adopt, the supervisor keeps a file here for each OS session that it has started.

    macOS does not show the environment of its own programs, so an orphaned `sh` is known only by its session.
    """
    return temp_folder(run) / ".sessions"


class _Guard:
    def __init__(self, run: str) -> None:
        self._run = run
        self._owns_orphans = True

    def disown(self, *_: object) -> None:
        self._owns_orphans = False

    def watch(self, supervisor: int) -> NoReturn:
        os.closerange(0, 3)
        for each in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(each, signal.SIG_IGN)
        while os.wait()[0] != supervisor:
            pass
        if _reap() or not ADOPTS:
            self._end_leftovers()
            _reap()
        shutil.rmtree(temp_folder(self._run), ignore_errors=True)
        os._exit(0)

    def _end_leftovers(self) -> None:
        orphans = []
        if self._owns_orphans:
            leaders = [int(file.name) for file in sessions_folder(self._run).glob("*")]
            orphans = owner.adopted(os.getpid()) + owner.in_sessions(leaders)
        owner.end_now(f"{self._run}:", orphans)


def _reap() -> bool:
    """Reap the children that have ended, and tell whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
