"""What a fenced process may reach, and the protocol of the fences that enforce it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

TMP = Path("/tmp")
_IN_TMP = re.compile(r"""(?<![\w.-])/tmp/+([^/\s:;,'"`<>|&()]*[^/\s:;,'"`<>|&().?!])""")


@dataclass(frozen=True)
class Access:
    """What a process gets beyond the default, for example because a provider's login needs it."""

    variables: Sequence[str] = ()
    """Variables that are not withheld from it, as names or as patterns such as `AWS_*`."""
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    protected: Sequence[Path] = ()
    """Settings inside the writable paths, which should stay read-only."""
    visible: Sequence[Path] = ()
    """What it must find even if that lies in the real `/tmp`."""

    def __add__(self, other: Access) -> Access:
        return Access(
            variables=(*self.variables, *other.variables),
            readable=(*self.readable, *other.readable),
            writable=(*self.writable, *other.writable),
            protected=(*self.protected, *other.protected),
            visible=(*self.visible, *other.visible),
        )


@dataclass(frozen=True)
class Rules:
    """A process may read all that is not hidden, and write only where the rules say so."""

    writable: Sequence[Path] = ()
    protected: Sequence[Path] = ()
    """Paths inside writable ones that stay read-only, under a fence that can make such an exception."""
    hidden: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    """Paths that stay readable, with all that is in them, even if they are hidden."""
    visible: Sequence[Path] = ()
    """Paths that the process must find even if they lie in the real `/tmp`, and that is replaced."""
    tmp: Path | None = None
    """The folder that stands in for `/tmp`, under a fence that can replace it."""

    def resolved(self) -> Rules:
        """The same rules with real paths, less those that do not exist and the hidden ones that are let through."""
        writable = _existing(self.writable)
        readable = _existing(self.readable)
        hidden = [path for path in _existing(self.hidden) if not lies_in(path, [*writable, *readable])]
        return replace(self, writable=writable, hidden=hidden, readable=readable)


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: Path


class Fence(Protocol):
    """One of the operating system's ways to enforce rules."""

    name: str
    own_generations: int
    """How many processes of the fence's own stand above the command, and only wait for it."""
    replaces_tmp: bool

    def problem(self) -> str | None:
        """Why this fence does not work on this machine, or None if it does."""

    def limits(self) -> list[str]:
        """The accidents that this fence does not stop here, and the harmless things that it refuses."""

    def enter(self, command: Command, rules: Rules) -> Command:
        """The command to start from the calling thread. That thread may stay fenced for good."""


def lies_in(path: Path, folders: Sequence[Path]) -> bool:
    """Whether the path is one of the folders, or is inside one."""
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)


def named_in_tmp(text: str) -> list[Path]:
    """The entries of `/tmp` that paths in the text lead through. They need not exist."""
    return [TMP / name for name in dict.fromkeys(_IN_TMP.findall(text))]


def _existing(paths: Sequence[Path]) -> list[Path]:
    found = [path.resolve() for path in paths if os.path.exists(path)]
    return list(dict.fromkeys(found))
