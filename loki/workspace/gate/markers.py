"""Finds conflict markers, which never land."""

import os
import re
from pathlib import Path

from loki.contract.text import plain
from loki.repository.git import Git
from loki.workspace.content import is_binary, mapped

_BRACKETS = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)
_ANY = re.compile(rb"^(?:(?:<{7}|>{7}|\|{7})(?: |\r?$)|={7}\r?$)", re.MULTILINE)
_RENAMED = re.compile(r"~[0-9a-f]{40,64}$")  # git's name for a file that has met a folder of its name


def with_markers(git: Git, base: str, changed: list[str], conflicted: list[str]) -> list[str]:
    """Return the files that have more markers than they had on the base."""
    found = []
    for path in changed:
        file = git.cwd / path
        # A row of `=` also underlines a heading, so it counts only in a file that has had a conflict.
        pattern = _ANY if plain(path) in conflicted else _BRACKETS
        markers = _count(file, pattern)
        has_more = markers and markers > len(pattern.findall(git.content(base, path)))
        was_renamed = _RENAMED.search(path) and os.path.lexists(file)
        if has_more or was_renamed:
            found.append(path)
    return found


def _count(file: Path, pattern: re.Pattern[bytes]) -> int:
    with mapped(file) as content:
        if is_binary(content):
            return 0
        return len(pattern.findall(content))
