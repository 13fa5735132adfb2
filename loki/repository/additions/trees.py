"""Applies the merging of additions to a tree that git has left with conflicts. Every call here blocks."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from loki.repository.additions import text
from loki.repository.git import Git, nul_separated

_MOST_FILES = 50
_MOST_BYTES = 2_000_000
_MARKER = re.compile(r"^<{7,} ", re.M)


class Entry(NamedTuple):
    mode: str
    blob: str


def settle(git: Git, tree: str, paths: list[str], base: str, landed: str, own: str) -> tuple[str, list[str]]:
    """Return `tree` with what could be merged among `paths`, and the paths that are still in conflict."""
    if len(paths) > _MOST_FILES:
        return tree, paths
    listings = [entries(git, commit, paths) for commit in (tree, base, landed, own)]
    settled = {}
    for path in paths:
        if entry := _merge(git, path, *(listing.get(path) for listing in listings)):
            settled[path] = entry
    return replace(git, tree, settled), [path for path in paths if path not in settled]


def entries(git: Git, commit: str, paths: list[str]) -> dict[str, Entry]:
    """Return those of the paths that are plain files."""
    found = {}
    for line in git.paths("ls-tree", "-z", "--full-tree", commit, "--", *paths):
        facts, _, path = line.partition("\t")
        mode, _, blob = facts.split()
        if mode.startswith("100"):
            found[path] = Entry(mode, blob)
    return found


def replace(git: Git, tree: str, files: dict[str, Entry]) -> str:
    """Return `tree` with these files in it."""
    if not files:
        return tree
    with TemporaryDirectory() as folder:
        settings = ("core.splitIndex=false", "core.sparseCheckout=false")
        scratch = Git(git.cwd, *settings, env={"GIT_INDEX_FILE": str(Path(folder, "index"))})
        scratch("read-tree", tree)
        listed = nul_separated(f"{entry.mode} {entry.blob}\t{path}" for path, entry in files.items())
        scratch("update-index", "-z", "--index-info", stdin=listed)
        return scratch("write-tree")


def _merge(
    git: Git, path: str, marked: Entry | None, base: Entry | None, landed: Entry | None, own: Entry | None
) -> Entry | None:
    if not (marked and landed and own):
        return None
    # Git writes no markers into a binary file, nor into one that the repository's attributes keep from merging.
    content = _read(git, marked)
    if len(content) > _MOST_BYTES or not _MARKER.search(content):
        return None
    merged = text.merge(git, path, _read(git, base) if base else None, _read(git, landed), _read(git, own))
    if merged is None:
        return None
    return Entry(marked.mode, git("hash-object", "-w", "--no-filters", "--stdin", stdin=merged))


def _read(git: Git, entry: Entry) -> str:
    return git.run("cat-file", "blob", entry.blob).stdout
