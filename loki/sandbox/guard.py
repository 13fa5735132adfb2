"""The supervisor's parent: a small process that ends whatever a killed supervisor leaves behind."""

import os
import signal
import sys

DISOWN = signal.SIGUSR1
"""Tells the guard to leave unmarked orphans alone from now on."""

_PR_SET_CHILD_SUBREAPER = 36


def fork_guarded() -> tuple[str, str]:
    """Split in two. Only the child returns, with the run's marker and its private temp folder."""
    run = os.urandom(6).hex()
    temp = os.path.realpath(os.path.join(os.environ.get("TMPDIR") or "/tmp", f"loki-{run}"))
    adopts = sys.platform == "linux"
    if adopts:
        import ctypes

        # Orphans become our children, so even one that cleared its environment is still found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    disowned: list[bool] = []
    signal.signal(DISOWN, lambda *_: disowned.append(True))
    supervisor = os.fork()
    if not supervisor:
        os.setsid()  # a signal to its group must not take the guard along
        return run, temp
    os.closerange(0, 3)
    for each in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(each, signal.SIG_IGN)
    while os.wait()[0] != supervisor:
        pass
    if _has_children() or not adopts:
        from loki.sandbox.owner import adopted, end_now

        end_now(f"{run}:", [] if disowned else adopted(os.getpid()))
        _has_children()
    if os.path.exists(temp):
        import shutil

        shutil.rmtree(temp, ignore_errors=True)
    os._exit(0)


def _has_children() -> bool:
    """Reap those that have ended, and tell whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
