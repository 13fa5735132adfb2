"""What `setup` and `copy` provide: keeping it to its worktree, and noticing when an agent has changed it."""

import os
import shutil
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path

from loki.workspace import artifacts


def unshare(top: Path) -> None:
    """pnpm, Bun and uv install hard links, through which an edit would reach their cache and the user's checkout."""
    for path, facts in _entries(top):
        if stat.S_ISREG(facts.st_mode) and facts.st_nlink > 1:
            os.replace(shutil.copy2(path, f"{path}.loki"), path)


def fingerprint(top: Path) -> int:
    """It changes when a file is added, removed or written to."""
    total = 0
    for path, facts in _entries(top):
        mark: object = (facts.st_size, facts.st_mtime_ns)
        if stat.S_ISDIR(facts.st_mode):
            mark = None
        elif stat.S_ISLNK(facts.st_mode):
            mark = os.readlink(path)
        elif ("/.bin/" in path or path.endswith("/.pnpm/lock.yaml")) and os.access(path, os.R_OK):
            mark = Path(path).read_bytes() if stat.S_ISREG(facts.st_mode) else None  # an idle pnpm writes these anew
        total += zlib.crc32(ascii((path, mark)).encode())
    return total


def _entries(top: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Not build caches, nor the caches and records that tools keep under hidden names in an install."""
    is_install = artifacts.is_install(top)

    def counts(name: str) -> bool:
        return name != "__pycache__" and not name.endswith(".pyc") and not (is_install and artifacts.is_cache(name))

    if top.is_symlink() or not top.is_dir():
        yield from [(str(top), top.lstat())] if os.path.lexists(top) and counts(top.name) else []
    elif is_install or not (artifacts.named(top.name, artifacts.INSTALLED) or artifacts.is_tagged(top)):
        for folder, inner, names in os.walk(top):
            inner[:] = filter(counts, inner)
            for path in (f"{folder}/{name}" for name in (*inner, *filter(counts, names))):
                yield path, os.lstat(path)
