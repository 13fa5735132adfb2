"""A folder of the repository as detection sees it, and what detection finds there."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

_NOT_OWN_CODE = re.compile(r"\..*|node_modules|venv|env|site-packages|build|dist|target|vendor|third[_-]party")
_FOLDERS_SEARCHED = 2000


@dataclass
class Commands:
    """Each runs from the top of the repository."""

    installs: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    lints: list[str] = field(default_factory=list)
    """Linters, type checkers and the like. The project may not really use one, so it is dropped if it does not work."""
    has_tests: bool = False
    """Whether the repository's own files define tests, be there a command for them or not."""

    @property
    def setup(self) -> str | None:
        if len(self.installs) == 1:
            return self.installs[0]
        return " && ".join(f"({each})" if each.startswith("cd ") else each for each in self.installs) or None

    @property
    def checks(self) -> list[str]:
        return [*self.tests, *self.lints]

    def add(self, other: Commands) -> None:
        self.installs = list(dict.fromkeys([*self.installs, *other.installs]))
        self.tests = list(dict.fromkeys([*self.tests, *other.tests]))
        self.lints = list(dict.fromkeys([*self.lints, *other.lints]))


@dataclass(frozen=True)
class Folder:
    root: Path
    relative: PurePosixPath = field(default_factory=PurePosixPath)

    @property
    def path(self) -> Path:
        return self.root / self.relative

    @property
    def is_top(self) -> bool:
        return not self.relative.parts

    def child(self, path: str | PurePosixPath) -> Folder:
        return Folder(self.root, self.relative / path)

    def upwards(self) -> list[Folder]:
        """This folder, then those above it, up to the top of the repository."""
        return [self, *(Folder(self.root, parent) for parent in self.relative.parents)]

    def holds(self, other: Folder) -> bool:
        return other.relative.is_relative_to(self.relative)

    def run(self, command: str) -> str:
        """The command, as it is run in this folder from the top of the repository."""
        if self.is_top:
            return command
        path = str(self.relative)
        if path.startswith("-"):
            path = f"./{path}"
        return f"cd {shlex.quote(path)} && {command}"

    def has(self, *patterns: str) -> bool:
        return any(self.files(pattern) for pattern in patterns)

    def files(self, pattern: str) -> list[Path]:
        return sorted(path for path in self.path.glob(pattern) if os.path.isfile(path))

    def text(self, name: str | Path) -> str:
        path = self.path / name
        try:
            return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
        except OSError, ValueError:
            return ""

    def json(self, name: str) -> dict[str, Any]:
        return self._parse(name, json.loads)

    def toml(self, name: str) -> dict[str, Any]:
        return self._parse(name, tomllib.loads)

    def _parse(self, name: str, loads: Callable[[str], Any]) -> dict[str, Any]:
        try:
            return table(loads(self.text(name)))
        except ValueError, RecursionError:
            return {}

    def walk(self) -> Iterator[tuple[Folder, list[str]]]:
        """This folder and those below it that hold the project's own code, each with the names of its files."""
        for path, inner, names in islice(os.walk(self.path), _FOLDERS_SEARCHED):
            own = (name for name in inner if not _NOT_OWN_CODE.fullmatch(name))
            inner[:] = sorted(own, key=lambda name: (not name.startswith("test"), name))
            yield Folder(self.root, PurePosixPath(Path(path).relative_to(self.root))), sorted(names)

    def members(self, patterns: object, manifest: str) -> list[Folder]:
        """The folders with a `manifest` that a workspace's list of patterns names. One that starts with ! excludes."""
        if not isinstance(patterns, list):
            return []
        found = []
        for folder, names in self.walk():
            if manifest in names and folder != self:
                path = str(folder.relative.relative_to(self.relative))
                matching = [pattern for pattern in map(str, patterns) if _matches(path, pattern.removeprefix("!"))]
                if matching and not any(pattern.startswith("!") for pattern in matching):
                    found.append(folder)
        return found


def table(value: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys, or an empty one where the file has anything else."""
    if not isinstance(value, dict):
        return {}
    return table(value.get(keys[0]), *keys[1:]) if keys else value


def _matches(path: str, pattern: str) -> bool:
    """`*` stays within one folder's name, and `**` does not."""
    escaped = re.escape(pattern.removeprefix("./").removesuffix("/"))
    return bool(re.fullmatch(escaped.replace(r"\*\*", ".*").replace(r"\*", "[^/]*"), path))
