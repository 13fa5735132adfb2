"""Finds conflict markers, which never land."""

import mmap
import os
import re
from pathlib import Path

from loki.contract.text import plain
from loki.repository.git import Git

_BRACKETS = re.compile(rb"^(?:<{7}|>{7}) ", re.M)
_RENAMED = re.compile(r"~[0-9a-f]{40,64}$")  # a file that has met a folder of its name
_ANY = re.compile(rb"^(?:(?:<{7}|>{7}|\|{7})(?: |\r?$)|={7}\r?$)", re.M)


def with_markers(git: Git, base: str, changed: list[str], conflicted: list[str]) -> list[str]:
    """The files that have more markers than they had on the base."""
    found = []
    for path in changed:
        if _RENAMED.search(path) and os.path.lexists(git.cwd / path):
            found.append(path)
        pattern = _ANY if plain(path) in conflicted else _BRACKETS
        if now := _count(git.cwd / path, pattern):
            before = git.run("cat-file", "blob", f"{base}:{path}")[1]
            if now > len(pattern.findall(before.encode(errors="surrogateescape"))):
                found.append(path)
    return found


def _count(path: Path, pattern: re.Pattern[bytes]) -> int:
    if path.is_symlink() or not path.is_file() or not path.stat().st_size:
        return 0
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return 0 if b"\0" in data[:8000] else len(pattern.findall(data))
