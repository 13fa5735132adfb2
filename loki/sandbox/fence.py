"""The write fence: Landlock on Linux, `sandbox-exec` on macOS. Reads and the network stay open."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from loki.sandbox import caches

_SANDBOX_EXEC = "/usr/bin/sandbox-exec"
_REFUSAL = re.compile(r"^.{0,300}(?:(?i:permission denied|operation not permitted)|\bEACCES\b|\bEPERM\b).{0,300}", re.M)
_PATH = re.compile(r"""(?<![\w./-])/[\w./@+-]++(?!", line |:\d)""")  # not a traceback's


def problem() -> str | None:
    """Why this machine has no fence, if it has none."""
    if sys.platform == "linux":
        from landlockpy import abi_version, supported

        # Version 3 is the first that covers truncation: before it, a file could still be emptied.
        if supported() and abi_version() >= 3:
            return None
        return "This kernel has no Landlock of version 3 (Linux 6.2) or later, which the write fence needs."
    return None if os.path.exists(_SANDBOX_EXEC) else "This system has no sandbox-exec for the write fence."


def shared_paths(protected: Iterable[Path]) -> list[Path]:
    """Package caches and temp folders, less any that holds something protected or lies in it."""
    home, kept = Path.home().resolve(), [path.resolve() for path in protected]
    closed = [path for path in kept if not home.is_relative_to(path)]  # `LOKI_HOME=~` must not close the caches

    def is_allowed(path: Path) -> bool:
        holds_one = any(each.is_relative_to(path) for each in (home, *kept))
        return not holds_one and not any(map(path.is_relative_to, closed))

    candidates = [*filter(is_allowed, [Path("/tmp").resolve()]), *caches.folders(is_allowed)]
    return [Path("/dev"), *filter(os.path.exists, candidates)]


def enter(argv: Sequence[str], writable: Sequence[Path]) -> Sequence[str]:
    """The command to spawn from this thread. On Linux the calling thread stays fenced for good."""
    if sys.platform == "linux":
        from landlockpy import AccessFS, AccessNet, Ruleset

        on_files = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
        on_folders = on_files | AccessFS.REFER | AccessFS.REMOVE_DIR | AccessFS.REMOVE_FILE
        on_folders |= AccessFS.MAKE_DIR | AccessFS.MAKE_REG | AccessFS.MAKE_SYM | AccessFS.MAKE_SOCK
        on_folders |= AccessFS.MAKE_FIFO | AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK
        with Ruleset(handled_fs=on_folders, handled_net=AccessNet.NONE) as rules:
            for path in writable:
                with suppress(FileNotFoundError, PermissionError):
                    rules.allow_path(path, on_folders if path.is_dir() else on_files)
            rules.restrict()
        return argv
    return [_SANDBOX_EXEC, "-p", seatbelt_profile(writable), *argv]


def seatbelt_profile(writable: Sequence[Path]) -> str:
    """The macOS profile. It has not been run on a Mac."""
    paths = " ".join(f"(subpath {json.dumps(str(path.resolve()), ensure_ascii=False)})" for path in writable)
    return f"(version 1)\n(allow default)\n(deny file-write*)\n(allow file-write* {paths})\n"


def refused_outside(output: str, folder: Path) -> bool:
    """Whether the output shows a refusal, and beside it a path that this user could write to but for the fence."""
    for found in _REFUSAL.finditer(output):
        nearby = output[max(found.start() - 300, 0) : found.end()].replace(str(folder), ".")
        for path in map(Path, _PATH.findall(nearby)):
            there = next(each for each in (path, *path.parents) if os.path.exists(each))
            is_system = len(there.parts) < 3 and not there.is_relative_to(Path.home())  # `/home/feed` is a URL's
            if os.access(there, os.W_OK) and not is_system:
                return True
    return False


def refusal_hint(output: str) -> str:
    """A line to add to an error, if the output shows what looks like a refused write."""
    if not (found := _REFUSAL.search(output)):
        return ""
    return (
        f"\nThe write fence may have refused a write outside the worktree: {found[0].strip()}\n"
        "To allow a path, add it to `[sandbox] writable` in your config.toml; `--no-sandbox` allows all."
    )
