"""`worktree.json`, beside a worktree's files: what a later run must know about them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loki.contract.errors import ErrorCode, LokiError
from loki.files import write_atomically

FILE = "worktree.json"
VERSION = 2


@dataclass
class Record:
    """The record is plain JSON, since a path need not be UTF-8. Paths are relative, and a folder's ends in a slash."""

    version: int = VERSION
    git_dir: str | None = None
    """Only in version 1: the worktree's folder within the user's git folder."""
    lease: Sequence[str] | None = None
    """While the files are a task's work: the ref to save it to, and its base."""
    ref_held: str | None = None
    """The commit in that ref when the lease began, or "". If it has moved since, the task has gone on elsewhere."""
    parked: str | None = None
    """While no agent has the leased files: their tree. Whatever differs from it was edited by hand."""
    edited_by_hand: dict[str, list[str]] = field(default_factory=dict)
    """What was edited while the files were parked, by the task's ref, until the next lease."""
    forced: list[str] = field(default_factory=list)
    """The files that belong to the leased work although git ignores them."""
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
    def load(cls, folder: Path) -> Record:
        """Read a folder's record. One that is damaged raises ValueError."""
        stored = json.loads((folder / FILE).read_bytes())
        try:
            if stored["version"] > VERSION:
                raise LokiError(ErrorCode.STATE_UNREADABLE, f"A later Loki has written {folder}.", "Upgrade Loki.")
            return cls(**stored)
        except (KeyError, TypeError) as error:
            raise ValueError(f"{folder / FILE} is damaged") from error

    def save(self, folder: Path) -> None:
        write_atomically(folder / FILE, json.dumps(vars(self)).encode())
