"""Carries git objects to another repository, less those that it is known to have."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from loki.repository.git import Git, GitError

_MOST_COMPARED = 32


class Parcel(NamedTuple):
    names: list[str]
    """Commits or trees. The pack has all that they reach and the receiver lacks."""
    pack: bytes


@contextmanager
def packed(git: Git, wanted: Iterable[str], had: Iterable[str], are_ancestors: bool = False) -> Iterator[IO[bytes]]:
    """Give a pack, as a stream, of what `wanted` reaches and `had` does not."""
    revisions = "".join([*(f"{name}\n" for name in wanted), *(f"^{name}\n" for name in had)])
    options = [] if are_ancestors else ["--shallow"]  # has git compare with the files of every commit in `had`
    with git.start("pack-objects", "-q", "--revs", "--thin", "--delta-base-offset", "--stdout", *options) as process:
        assert process.stdin and process.stdout and process.stderr
        process.stdin.write(revisions.encode())
        process.stdin.close()
        yield process.stdout
        _require_success(process, "pack-objects", process.stderr.read())


class Exchange:
    """One end's view of what two repositories share. Parcels must arrive in the order in which they are made."""

    def __init__(self, git: Git, base: str) -> None:
        self._git = git
        self._base = base
        self._shared = {base: None}
        """The latest comes last."""

    def lacking(self, names: Iterable[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if name not in self._shared]

    def pack(self, names: list[str]) -> Parcel:
        had = [self._base, *list(self._shared)[-_MOST_COMPARED:]]
        with packed(self._git, names, had) as stream:
            return Parcel(names, stream.read())

    def unpack(self, parcel: Parcel) -> None:
        with self._git.start("unpack-objects", "-q") as process:
            _, complaint = process.communicate(parcel.pack)
        _require_success(process, "unpack-objects", complaint)

    def has_travelled(self, parcel: Parcel) -> None:
        self._shared |= dict.fromkeys(parcel.names)


def _require_success(process: subprocess.Popen[bytes], command: str, complaint: bytes) -> None:
    if process.wait():
        raise GitError(command, os.fsdecode(complaint))
