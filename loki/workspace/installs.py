"""What `setup` and `copy` provide: keeping it to its worktree, and noticing when an agent has changed it."""

import os
import shutil
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path

from loki.workspace import artifacts


def unshare(top: Path) -> None:
    """Replace hard links by copies.

    pnpm, Bun and uv install hard links, through which an edit would reach their cache and the user's checkout.
    """
    for path in _watched(top):
        facts = os.lstat(path)
        if stat.S_ISREG(facts.st_mode) and facts.st_nlink > 1:
            copy = shutil.copy2(path, f"{path}.loki")
            os.replace(copy, path)


def fingerprint(top: Path) -> int:
    """Return a number that changes when a file is added, removed or written to."""
    return sum(zlib.crc32(ascii((path, _mark(path))).encode()) for path in _watched(top))


def _mark(path: str) -> object:
    """Return what changes when this entry is changed."""
    facts = os.lstat(path)
    if stat.S_ISDIR(facts.st_mode):
        return None
    if stat.S_ISLNK(facts.st_mode):
        return os.readlink(path)
    rewritten_by_pnpm = "/.bin/" in path or path.endswith("/.pnpm/lock.yaml")  # even when it has nothing to do
    if rewritten_by_pnpm and stat.S_ISREG(facts.st_mode) and os.access(path, os.R_OK):
        return Path(path).read_bytes()
    return facts.st_size, facts.st_mtime_ns


def _watched(top: Path) -> Iterator[str]:
    """Yield the paths in `top`, less build caches and what tools keep under hidden names in an install."""
    is_install = artifacts.is_install(top)

    def counts(name: str) -> bool:
        if name == "__pycache__" or name.endswith(".pyc"):
            return False
        return not (is_install and artifacts.is_cache(name))

    if top.is_symlink() or not top.is_dir():
        if os.path.lexists(top) and counts(top.name):
            yield str(top)
        return
    is_build_cache = not is_install and (artifacts.named(top.name, artifacts.INSTALLED) or artifacts.is_tagged(top))
    if is_build_cache:
        return
    for folder, inner_folders, files in os.walk(top):
        inner_folders[:] = filter(counts, inner_folders)
        for name in (*inner_folders, *filter(counts, files)):
            yield f"{folder}/{name}"
