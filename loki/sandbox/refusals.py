"""Recognises, in a command's output, something that the fence has refused."""

import os
import re
from pathlib import Path

_WORDS = r"(?i:permission denied|operation not permitted|read-only file system)|\b(?:EACCES|EPERM|EROFS)\b"
_REFUSAL = re.compile(rf"^.{{0,300}}(?:{_WORDS}).{{0,300}}", re.M)
_PATH = re.compile(r"""(?<![\w./-])/[\w./@+-]++(?!", line |:\d)""")  # not a traceback's
_NEARBY = 300


def refused_outside(output: str, worktree: Path) -> bool:
    """Whether the output shows a refusal, and beside it a path that this user could write to but for the fence."""
    for found in _REFUSAL.finditer(output):
        start = max(found.start() - _NEARBY, 0)
        nearby = output[start : found.end()].replace(str(worktree), ".")
        if any(_is_the_users(Path(path)) for path in _PATH.findall(nearby)):
            return True
    return False


def refusal_hint(output: str) -> str:
    """Lines to add to an error, if the output shows what looks like a refusal."""
    found = _REFUSAL.search(output)
    if not found:
        return ""
    return (
        f"\nThe fence may have refused a path outside the worktree: {found[0].strip()}\n"
        "To allow it, add it to `[sandbox] writable` or `readable` in your config.toml; `--no-sandbox` allows all."
    )


def _is_the_users(path: Path) -> bool:
    existing = next(each for each in (path, *path.parents) if os.path.exists(each))
    is_near_the_top = len(existing.parts) < 3  # as with `/home/feed`, which is part of a URL
    if is_near_the_top and not existing.is_relative_to(Path.home()) and existing != Path("/tmp"):
        return False
    return os.access(existing, os.W_OK)
