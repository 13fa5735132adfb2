"""The write fence: Landlock on Linux, `sandbox-exec` on macOS. Reads and the network stay open."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

_SANDBOX_EXEC = "/usr/bin/sandbox-exec"
_CACHES = (
    ".cache .npm .cargo .m2 .gradle .nuget .pub-cache .yarn/berry .bun/install/cache .pnpm-store go/pkg "
    ".local/share/pnpm/store .local/share/uv/python .local/state/pnpm Library/Caches Library/pnpm/store"
)
_CACHE_VARIABLES = (
    "XDG_CACHE_HOME",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "npm_config_cache",
    "CARGO_HOME",
    "GOMODCACHE",
)
_REFUSAL = re.compile(r"^.{0,300}(?:permission denied|operation not permitted|EACCES|EPERM).{0,300}", re.I | re.M)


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
    """Package caches and temp folders, less any that holds something protected."""
    home = Path.home()
    with suppress(OSError):
        (home / ".cache").mkdir(mode=0o700, exist_ok=True)  # nothing inside the fence could create it
    named = [Path(value) for name in _CACHE_VARIABLES if (value := os.environ.get(name))]
    candidates = [Path("/tmp"), *(home / cache for cache in _CACHES.split()), *named]
    kept = [path.resolve() for path in (home, *protected)]
    resolved = [path.resolve() for path in candidates if os.path.exists(path)]
    return [Path("/dev"), *(path for path in resolved if not any(each.is_relative_to(path) for each in kept))]


def cache_variables() -> dict[str, str]:
    """Send tools to `~/.cache` where their own folder does not exist yet and could not be created."""
    home = Path.home()
    moves = {"npm_config_cache": ".npm", "GOPATH": "go/pkg"}
    return {
        name: str(home / ".cache" / name.lower())
        for name, usual in moves.items()
        if name not in os.environ and not os.path.exists(home / usual)
    }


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


def refusal_hint(output: str) -> str:
    """A line to add to an error, if the output shows what looks like a refused write."""
    if not (found := _REFUSAL.search(output)):
        return ""
    return (
        f"\nThe write fence may have refused a write outside the worktree: {found[0].strip()}\n"
        "To allow a path, add it to `[sandbox] writable` in your config.toml."
    )
