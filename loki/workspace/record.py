"""`worktree.json`, beside a worktree's files: what a later run must know about them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loki.files import write_atomically


@dataclass
class Record:
    """Plain JSON, since a path need not be UTF-8. Paths are relative, and that of a folder ends in a slash."""

    git_dir: str
    version: int = 1
    lease: Sequence[str] | None = None
    """While an agent's unsaved work is here: the ref to save it to, and its base."""
    setup: Sequence[str] | None = None
    """The setup command that has passed here, and the commit it ran on."""
    provided: list[str] = field(default_factory=list)
    """What `copy` brought, and what `setup` made that git ignores. It stays, and never lands."""
    made: dict[str, list[int]] = field(default_factory=dict)
    """The other files of `setup`, each with its time and checksum. One lands only if an agent edits it."""
    folders: list[str] = field(default_factory=list)
    """The other folders of `setup`. They stay, and what an agent puts there lands."""
    as_lent: dict[str, int] = field(default_factory=dict)
    """A fingerprint of each thing provided, from when an agent last got the worktree."""

    @classmethod
    def load(cls, folder: Path) -> "Record":
        return cls(**json.loads((folder / "worktree.json").read_bytes()))

    def save(self, folder: Path) -> None:
        write_atomically(folder / "worktree.json", json.dumps(vars(self)).encode())
