"""Finds what would not survive a push, or a checkout on another machine."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path, PurePosixPath

from loki.repository.branch import Work
from loki.repository.git import Git

MEBIBYTE = 1024 * 1024
LARGEST_FILE = 100 * MEBIBYTE  # GitHub refuses a push with a larger one
LARGEST_TOTAL = 1024 * MEBIBYTE  # and a push of 2 GiB
MOST_NEW_FILES = 3000  # and it lists no more in a pull request

_NOT_ON_WINDOWS = re.compile(
    r'[<>:"\\|?*\x00-\x1f]|[. ]$|^(?:con|prn|aux|nul|com[1-9]|lpt[1-9]) *(?:\.|$)', re.IGNORECASE
)
_NOT_UTF_8 = re.compile(r"[\ud800-\udfff]")


def leaving_links(root: Path, changed: list[str]) -> list[str]:
    """Return `PATH -> TARGET` for each link to something that a clone would not have."""
    found = []
    for path in changed:
        link = root / path
        if not os.path.islink(link):
            continue
        target = os.readlink(link)
        first_step = os.path.normpath(os.path.join(os.path.dirname(path), target)).split("/")[0]
        ends_outside = not Path(os.path.realpath(link)).is_relative_to(root.resolve())  # by way of other links
        if first_step in ("", "..", ".git") or ends_outside:
            found.append(f"{path} -> {target}")
    return found


def too_large(git: Git, work: Work, changed: list[str]) -> list[str]:
    """Return the files that are too large, alone or together. One in Git LFS counts with the size of its pointer."""
    on_disk = {path: (git.cwd / path).lstat().st_size for path in changed if os.path.lexists(git.cwd / path)}
    if sum(on_disk.values()) <= LARGEST_FILE:
        return []
    stored = {}
    for entry in git.paths("ls-tree", "-r", "-z", "--long", work.tree):
        facts, _, path = entry.partition("\t")
        size = facts.split()[-1]
        if path in on_disk and size.isdigit():
            stored[path] = int(size)
    if sum(stored.values()) > LARGEST_TOTAL:
        return sorted(stored, key=stored.__getitem__, reverse=True)
    return [path for path, size in stored.items() if size > LARGEST_FILE]


def crowded_folders(new: list[str]) -> list[str]:
    """If there are too many new files, return the top folders that hold most of them."""
    if len(new) <= MOST_NEW_FILES:
        return []
    counts = Counter(path.partition("/")[0] if "/" in path else "." for path in new)
    largest = counts.most_common(1)[0][1]
    return sorted(f"{folder}/" for folder, count in counts.items() if count * 10 >= largest)


class Names:
    """Finds new names that Windows or macOS cannot check out. One instance serves all the tasks of a run."""

    def __init__(self) -> None:
        self._added: dict[str, dict[str, str]] = {}
        """What each task's latest work adds, by folded path: two tasks may each add one half of a clash."""

    def unportable(self, git: Git, ref: str, base: str, new: list[str]) -> list[str]:
        paths: set[str] = set()
        for path in new:
            paths.update(str(each) for each in (PurePosixPath(path), *PurePosixPath(path).parents[:-1]))
        others = [added for other_ref, added in list(self._added.items()) if other_ref != ref]

        @cache
        def entries_of(folder: str) -> dict[str, list[str]]:
            entries = defaultdict(list)
            for name in os.listdir(git.cwd / folder):
                entries[_folded(name)].append(os.path.join(folder, name))
            return entries

        def fault_of(path: str) -> str | None:
            folder, name = os.path.split(path)
            if _NOT_UTF_8.search(name):
                return "not UTF-8"
            if _NOT_ON_WINDOWS.search(name):
                return "not allowed on Windows"
            twins = [twin for twin in entries_of(folder)[_folded(name)] if twin != path]
            for added in others:
                twin = added.get(_folded(path), path)
                if twin != path and not git.has_path(base, twin):  # if the base has it, the files show it
                    twins.append(twin)
            return f"the same as {twins[0]} on macOS and Windows" if twins else None

        found = []
        for path in sorted(paths):
            fault = fault_of(path)
            if fault and not git.has_path(base, path):
                found.append(f"{path} ({fault})")
        self._added[ref] = {} if found else {_folded(path): path for path in paths}
        return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
