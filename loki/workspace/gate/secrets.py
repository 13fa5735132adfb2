"""Finds the user's own secrets in changed files."""

import base64
import os
from collections.abc import Callable, Collection, Mapping
from itertools import batched
from urllib.parse import quote

from loki.repository import trees
from loki.repository.branch import Work
from loki.repository.git import LFS_POINTER, Git
from loki.workspace.content import mapped

_LARGEST_READ = 20_000_000
_PATHS_AT_ONCE = 200


def leaked(git: Git, work: Work, changed: list[str], secrets: Mapping[str, str]) -> list[str]:
    """Return `NAME in PATH` for each secret that the work would add to the repository. `secrets` names each value."""

    def present_in(path: str, spellings: Collection[bytes]) -> list[bytes]:
        with mapped(git.cwd / path) as content:
            present = [spelling for spelling in spellings if content.find(spelling) >= 0]
        return present and _as_stored(git, work, path, present)

    return _new_in(git, work, changed, secrets, present_in)


def leaked_in_commit(git: Git, work: Work, before: str, secrets: Mapping[str, str]) -> list[str]:
    """The same for work that is checked out elsewhere, in the files that differ from `before`."""
    if not secrets:
        return []
    changed = trees.differing(git, before, work.tree)
    lines = [max(spelling.splitlines(), key=len) for value in secrets for spelling in _spellings(value)]
    patterns = os.fsdecode(b"\n".join(lines))  # they stay off the command line
    suspects = []
    for paths in batched(changed, _PATHS_AT_ONCE, strict=False):
        listed = git("grep", "-l", "-z", "-F", "-f", "-", work.tree, "--", *paths, stdin=patterns, ok=(0, 1))
        suspects += [entry.removeprefix(f"{work.tree}:") for entry in listed.split("\0") if entry]

    def present_in(path: str, spellings: Collection[bytes]) -> list[bytes]:
        content = git.content(work.tree, path)
        return [spelling for spelling in spellings if spelling in content]

    return _new_in(git, work, suspects, secrets, present_in)


def _new_in(
    git: Git,
    work: Work,
    paths: list[str],
    secrets: Mapping[str, str],
    present_in: Callable[[str, Collection[bytes]], list[bytes]],
) -> list[str]:
    spellings: dict[bytes, str] = {}
    for value, name in secrets.items():
        spellings |= dict.fromkeys(_spellings(value), name)
    in_base: dict[bytes, bool] = {}
    found = []
    for path in paths:
        present = present_in(path, spellings)
        for spelling in present:
            if spelling not in in_base:
                in_base[spelling] = git.has_text(work.base, os.fsdecode(spelling))
        names = {spellings[spelling] for spelling in present if not in_base[spelling]}
        found += [f"{name} in {path}" for name in sorted(names)]
    return found


def _spellings(value: str) -> list[bytes]:
    """Return a value as it is, as in a URL, and as in a Kubernetes Secret."""
    raw = os.fsencode(value)
    whole_groups = len(raw) - len(raw) % 3  # what follows the value, such as a newline, changes the last group
    return [raw, quote(raw, safe="").encode(), base64.b64encode(raw[:whole_groups])]


def _as_stored(git: Git, work: Work, path: str, present: list[bytes]) -> list[bytes]:
    """Return those that a push would send. A filter may encrypt a file or strip a notebook's output."""
    if (git.cwd / path).stat().st_size > _LARGEST_READ:
        return present
    stored = git.content(work.commit, path)
    if stored.startswith(LFS_POINTER):
        return present
    return [spelling for spelling in present if spelling in stored]
