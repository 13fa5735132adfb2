"""The fence on Linux where bubblewrap does not work. It needs no install and no user namespace."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import landlockpy
from landlockpy import AccessFS, AccessNet, Ruleset, Scope

from loki.sandbox.rules import Command, Rules

_RENAMES = 2  # before this version no file can move to another folder, which most build tools need
_TRUNCATION = 3
_SIGNALS = 6

_EDIT = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_REMOVE = AccessFS.REMOVE_DIR | AccessFS.REMOVE_FILE
_CREATE = AccessFS.MAKE_DIR | AccessFS.MAKE_REG | AccessFS.MAKE_SYM | AccessFS.MAKE_SOCK | AccessFS.MAKE_FIFO
_CREATE_DEVICES = AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK
_WRITE = _EDIT | _REMOVE | _CREATE | _CREATE_DEVICES | AccessFS.REFER


class Landlock:
    name = "Landlock"
    own_generations = 0
    replaces_tmp = False

    def __init__(self) -> None:
        self._version = _version()

    def problem(self) -> str | None:
        if self._version < _RENAMES:
            return "This kernel has no Landlock of version 2 (Linux 5.19) or later."
        return None

    def limits(self) -> list[str]:
        limits = [
            "/tmp cannot be written, only $TMPDIR",
            "/dev/shm is shared with your other programs",
            "with a subscription login, an agent can change its CLI's settings in ~/.claude or ~/.codex",
            "the modes and times of your files can be changed",
            "a file in your home folder that you replace cannot be read until the next command or turn",
        ]
        if self._version < _SIGNALS:
            limits.append("your other processes can be signalled")
        if self._version < _TRUNCATION:
            limits.append("truncate(2) can empty your files")
        return limits

    def enter(self, command: Command, rules: Rules) -> Command:
        """Landlock binds the calling thread and all that it starts. Rights that the kernel lacks are left out."""
        rules = rules.resolved()
        handled = _WRITE | AccessFS.READ_FILE if rules.hidden else _WRITE
        with Ruleset(handled_fs=handled, handled_net=AccessNet.NONE, scoped=Scope.SIGNAL) as ruleset:
            _allow(ruleset, "/dev", _EDIT)
            for path in (Path("/dev/shm"), *rules.writable):
                on_path = _WRITE if path.is_dir() else _EDIT
                _allow(ruleset, path, on_path | AccessFS.READ_FILE)
            if rules.hidden:
                for readable in [*_all_but(rules.hidden), *map(str, rules.readable)]:
                    _allow(ruleset, readable, AccessFS.READ_FILE)
            ruleset.restrict()
        return command


def scopes_signals() -> bool:
    return _version() >= _SIGNALS


def scope_signals() -> None:
    """Keep all that the calling thread starts from signalling any other process."""
    with Ruleset(handled_fs=AccessFS.NONE, handled_net=AccessNet.NONE, scoped=Scope.SIGNAL) as ruleset:
        ruleset.restrict()


def _version() -> int:
    return landlockpy.abi_version() if landlockpy.supported() else 0


def _allow(ruleset: Ruleset, path: str | Path, rights: AccessFS) -> None:
    with suppress(FileNotFoundError, PermissionError):
        ruleset.allow_path(path, rights)


def _all_but(hidden: Sequence[Path]) -> Iterator[str]:
    """Landlock has no rule that denies. So each neighbour on the way down to a hidden path is allowed."""
    above = {str(folder) for path in hidden for folder in path.parents}
    closed = above | {str(path) for path in hidden}
    for folder in above:
        with suppress(PermissionError), os.scandir(folder) as entries:
            for entry in entries:
                # A rule for a link would hold for its target, which may be hidden.
                if entry.path not in closed and not entry.is_symlink():
                    yield entry.path
