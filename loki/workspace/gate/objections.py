"""What the gate can hold against a task's work, what it says, and what gets the work past it."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from hashlib import sha256

from loki.contract.text import some


class Lasts(Enum):
    ONE_TURN = auto()
    """The agent is told once, at no cost in attempts. It may know better."""
    UNTIL_ACCEPTED = auto()
    """Only the user can let the work through."""
    UNTIL_MENDED = auto()
    """The work cannot land as it is, whoever wants it to."""


class Kind(StrEnum):
    UNSTORABLE = "unstorable"
    MARKERS = "markers"
    SUBMODULE = "submodule"
    SECRET = "secret"
    LINK = "link"
    SIZE = "size"
    COUNT = "count"
    NAME = "name"
    IGNORED = "ignored"
    PERSONAL = "personal"
    COMPILED = "compiled"
    STASH = "stash"
    OTHER_COMMIT = "other-commit"


@dataclass(frozen=True)
class _Rule:
    lasts: Lasts
    summary: str
    """For the user and the agent. `{}` stands for the subjects."""
    advice: str
    """For the agent."""


_RULES = {
    Kind.UNSTORABLE: _Rule(
        Lasts.UNTIL_MENDED,
        "Git cannot store {}.",
        "Make the files and `.gitattributes` agree, or rename or delete the files.",
    ),
    Kind.MARKERS: _Rule(
        Lasts.UNTIL_ACCEPTED,
        "Conflict markers are left in {}.",
        "Resolve each conflict and remove its marker lines. If a file must contain such a line, indent it or build it "
        "in code. A file whose name ends in `~` and a commit id has met a folder of its name: rename it or remove it.",
    ),
    Kind.SUBMODULE: _Rule(
        Lasts.UNTIL_MENDED,
        "It edits the submodule {}, where no change can land.",
        "Those edits have been undone. Do the task without them, or end with a `QUESTION:` line if it cannot be done.",
    ),
    Kind.SECRET: _Rule(
        Lasts.UNTIL_ACCEPTED,
        "It would commit the value of a secret: {}.",
        "These values are the user's real ones. Read them from the environment, put placeholders in examples and "
        "tests, and delete any copy of a private file.",
    ),
    Kind.LINK: _Rule(
        Lasts.UNTIL_ACCEPTED,
        "It adds links that leave the repository: {}.",
        "They would break in any other checkout. Use a relative link within the repository, or a copy.",
    ),
    Kind.SIZE: _Rule(
        Lasts.UNTIL_ACCEPTED,
        "It adds more than a forge would take (100 MiB in a file, or 1 GiB in all): {}.",
        "Delete or ignore these files. If they are needed, commit the script that makes them, or a small sample.",
    ),
    Kind.COUNT: _Rule(
        Lasts.UNTIL_ACCEPTED,
        "It adds over 3,000 files, most of them in {}.",
        "That looks like a package store or the output of a build. Delete it, or add it to `.gitignore`.",
    ),
    Kind.NAME: _Rule(
        Lasts.UNTIL_ACCEPTED,
        "It adds names that some systems cannot check out: {}.",
        "Rename or delete them.",
    ),
    Kind.IGNORED: _Rule(
        Lasts.ONE_TURN,
        "It refers to new files that git ignores, and that do not land: {}.",
        "If they are source files, make an exception for them in `.gitignore` (`git check-ignore -v FILE` shows the "
        "rule), or move them. If a build or a run makes them, leave them as they are.",
    ),
    Kind.PERSONAL: _Rule(
        Lasts.ONE_TURN,
        "It adds files that the user's personal git settings ignore: {}.",
        "They will land unless you delete them or add them to `.gitignore`. Keep those that the task calls for.",
    ),
    Kind.COMPILED: _Rule(
        Lasts.ONE_TURN,
        "It adds compiled files, which look like leftovers of a build: {}.",
        "Delete them or add them to `.gitignore`, unless the task calls for them. If it does, keep them and say why "
        "in your last message.",
    ),
    Kind.STASH: _Rule(
        Lasts.ONE_TURN,
        "It leaves changes in the git stash, which do not land (they are saved in {}).",
        "Run `git stash pop` if they belong to the task, and `git stash drop` if not.",
    ),
    Kind.OTHER_COMMIT: _Rule(
        Lasts.ONE_TURN,
        "It leaves the worktree on a commit that lacks {}, and so may undo work that has landed.",
        "See `git status`, and restore all that you did not mean to change.",
    ),
}


@dataclass(frozen=True)
class Objection:
    kind: Kind
    subjects: tuple[str, ...]
    """The paths at fault, each with its detail. They never hold a secret's value."""

    @property
    def lasts(self) -> Lasts:
        return _RULES[self.kind].lasts

    @property
    def summary(self) -> str:
        return _RULES[self.kind].summary.format(some(list(self.subjects), 20))

    @property
    def advice(self) -> str:
        return _RULES[self.kind].advice

    @property
    def keys(self) -> list[str]:
        """Return what to remember once the agent has been told, or the user has accepted."""
        if self.lasts is Lasts.ONE_TURN:
            return [self.kind]
        if self.lasts is Lasts.UNTIL_ACCEPTED:
            return [self._key(subject) for subject in self.subjects]
        return []

    def remainder(self, settled: Collection[str]) -> Objection | None:
        """Return the part that these keys do not settle. Accepting one file accepts no other."""
        if self.lasts is Lasts.ONE_TURN and self.kind in settled:
            return None
        subjects = tuple(subject for subject in self.subjects if self._key(subject) not in settled)
        return Objection(self.kind, subjects) if subjects else None

    def _key(self, subject: str) -> str:
        """Return a digest, since a path may hold what stored text cannot."""
        return f"{self.kind}:{sha256(os.fsencode(subject)).hexdigest()[:12]}"
