"""What git says of the result's files: which have changed, and whether those that a reviewer cites exist."""

import re
from functools import cached_property
from pathlib import PurePosixPath

from loki.core.answers import Verdict
from loki.repository.git import Git
from loki.repository.repo import Repo

_FILE_NAME = re.compile(r"(?<![\w./*:@-])(?:\./)?((?:[\w.@-]+/)*[\w@-][\w.@-]+\.[A-Za-z]\w{0,5})(?![\w(/])")
_PLACE_IN_FILE = re.compile(r"(?:::|:\d|#L\d).*")


class ResultFiles:
    """Every call here may block."""

    def __init__(self, repo: Repo, result: str) -> None:
        self._repo = repo
        self._result = result
        self._changes: dict[str, dict[str, str]] = {}

    @property
    def _git(self) -> Git:
        return self._repo.git

    @cached_property
    def nothing(self) -> str:
        """A commit with no files in it."""
        return self._repo.commit(self._git("mktree"), [], "No files\n")

    @cached_property
    def _tracked(self) -> set[str]:
        return set(self._git.paths("ls-tree", "-r", "-z", "--name-only", "--full-tree", self._result))

    def changed_since(self, commit: str) -> dict[str, str]:
        """Each changed path, with git's letter for how. If that commit is gone, everything counts as added."""
        if commit not in self._changes:
            start = self._git.resolve(commit) or self.nothing
            listed = self._git.paths("diff-tree", "-r", "-z", "--name-status", "--no-renames", start, self._result)
            self._changes[commit] = dict(zip(listed[1::2], listed[::2], strict=True))
        return self._changes[commit]

    def cited(self, verdict: Verdict, before: str) -> tuple[list[str], list[str]]:
        """The paths that a verdict cites, and the names in it of files that neither exist nor were deleted."""
        known = self._tracked.union(self.changed_since(before))
        found: list[str] = []
        missing: list[str] = []
        for name in verdict.files or self._named_in(verdict.evidence, known):
            name = _PLACE_IN_FILE.sub("", name).removeprefix("./").rstrip("/")
            if matches := _meant_by(name, known):
                found += matches
            else:
                missing.append(name)
        return list(dict.fromkeys(found)), missing

    def _named_in(self, evidence: str, known: set[str]) -> list[str]:
        """With no list of files, the words of the evidence that can only be meant as one.

        `os.path` is none. A word counts if it is all the evidence, has a folder, or ends like a file of the project.
        """
        suffixes = {PurePosixPath(path).suffix for path in known}
        names = [word for word in evidence.replace(",", " ").split() if word.rstrip("/") and word in known]
        names += [word for word in evidence.split() if word.endswith("/") and _meant_by(word.rstrip("/"), known)]
        for name in _FILE_NAME.findall(evidence):
            if name == evidence or "/" in name or PurePosixPath(name).suffix in suffixes:
                names.append(name)
        return names


def _meant_by(name: str, known: set[str]) -> list[str]:
    """A name may be a whole path, the end of one, or a folder."""
    if name in known:
        return [name]
    return sorted(path for path in known if path.endswith(f"/{name}") or path.startswith(f"{name}/"))
