"""Looks for credentials in the commits of a session, with Kingfisher's rules.

Only its scanner is used, which runs in this process and never reaches the network: no finding is validated.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from loki.contract.text import plain
from loki.repository.git import Git

if TYPE_CHECKING:
    from kingfisher_sdk import Rules

_LARGEST_BYTES = 20_000_000
_FILE_MODES = ("100644", "100755")


@dataclass(frozen=True)
class Leak:
    """Something that looks like a credential. Its value is not kept."""

    id: str
    """The same for the same value in the same file, whatever else changes."""
    kind: str
    path: str
    line: int
    commit: str
    """The first commit that holds it."""
    remains: bool
    """Whether the last commit still holds it, as it is and not encoded."""

    @property
    def place(self) -> str:
        return plain(f"{self.path}, line {self.line}, in commit {self.commit[:7]}")


def rules(cache: Path) -> Rules:
    """Compiling them takes seconds, so they are kept in `cache`, unless the user has named a folder for that."""
    from kingfisher_sdk import Rules  # it is large, and most runs of Loki never scan

    return Rules(cache_dir=os.environ.get("KF_RULE_CACHE_DIR") or cache)


def scan(git: Git, base: str, tip: str, cache: Path) -> list[Leak]:
    """Return what the commits after `base` add, even if a later one takes it out again: a push sends them all."""
    files = list(_written_files(git, base, tip))
    if not files:
        return []
    from kingfisher_sdk import ScanInput, Scanner

    scanner = Scanner(rules(cache))
    leaks = []
    seen = set()
    for commit, path, content in _contents(git, files):
        for finding in scanner.scan_input(ScanInput(path=plain(path), data=content)):
            leak_id = "secret-" + sha256(os.fsencode(f"{path}\0{finding.secret}")).hexdigest()[:6]
            if not finding.visible or leak_id in seen:
                continue
            seen.add(leak_id)
            if not git.has_text(base, finding.secret):
                line = finding.location["line"]
                remains = git.has_text(tip, finding.secret)
                leaks.append(Leak(leak_id, finding.rule_name, path, line, commit, remains))
    return leaks


def _written_files(git: Git, base: str, tip: str) -> Iterator[tuple[str, str, str]]:
    """Yield the commit, path and blob of each file that a commit adds or changes, oldest first.

    Of a merge, only the files count that differ from all its parents.
    """
    commits = git("rev-list", "--reverse", "--first-parent", f"{base}..{tip}", "--")
    listed = git("diff-tree", "--stdin", "-c", "-r", "-z", "--no-renames", stdin=f"{commits}\n" if commits else "")
    items = iter(listed.split("\0"))
    commit = ""
    for item in items:
        if not item.startswith(":"):
            commit = item
            continue
        fields = item.split()  # the modes of the parents and its own, then the blobs likewise, then a status
        mode = fields[item.count(":")]
        blob = fields[-2]
        path = next(items)
        if mode in _FILE_MODES:
            yield commit, path, blob


def _contents(git: Git, files: list[tuple[str, str, str]]) -> Iterator[tuple[str, str, bytes]]:
    """Yield the commit, path and content of each file that is not too large, one at a time."""
    with git.start("cat-file", "--batch-command") as process:
        assert process.stdin and process.stdout
        for commit, path, blob in files:
            process.stdin.write(f"info {blob}\n".encode())
            process.stdin.flush()
            size = int(process.stdout.readline().split()[-1])
            if size > _LARGEST_BYTES:
                continue
            process.stdin.write(f"contents {blob}\n".encode())
            process.stdin.flush()
            process.stdout.readline()
            yield commit, path, process.stdout.read(size + 1)[:-1]
