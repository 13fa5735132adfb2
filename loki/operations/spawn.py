"""Starts a supervisor process. It loads its code while the caller is still reading the spec."""

import subprocess
import sys
import threading

_spare: list[subprocess.Popen[bytes]] = []


def warm_up() -> None:
    """Start one now for the next `take`. If none comes, it ends with this process."""
    _spare.append(_start())


def take() -> subprocess.Popen[bytes]:
    return _spare.pop() if _spare else _start()


def _start() -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "loki.supervisor"],  # -P: no module of the user's project is imported
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,  # a closed terminal leaves it running
    )
    threading.Thread(target=process.wait, daemon=True).start()
    return process
