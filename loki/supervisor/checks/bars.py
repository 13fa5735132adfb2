"""Which tests each check passed on the base, and passes on the tip.

A suite may have tens of thousands of tests, so their names lie in a file of their own beside the state. A session that
lacks the file is held to each check's old failures alone, until the next landing writes it.
"""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from loki.files import write_atomically
from loki.results.model import Results


@dataclass(frozen=True)
class Bar:
    base: Results
    tip: Results
    commit: str
    """The commit that `tip` was measured on. Someone else's commits may have come since."""


@dataclass(frozen=True)
class _Stored:
    version: Literal[1] = 1
    checks: dict[str, Bar] = field(default_factory=dict)


@cache
def _format() -> TypeAdapter[_Stored]:
    return TypeAdapter(_Stored)


class Bars:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.by_command: dict[str, Bar] = {}

    def load(self, path: Path | None = None) -> None:
        """Read the session's own file, or another. This blocks."""
        try:
            stored = (path or self._path).read_bytes()
            self.by_command = _format().validate_json(stored).checks
        except FileNotFoundError, ValidationError:
            self.by_command = {}

    def save(self) -> None:
        """This blocks."""
        if self.by_command:
            write_atomically(self._path, _format().dump_json(_Stored(checks=dict(self.by_command))))

    def put(self, command: str, results: Results, commit: str, is_base: bool = False) -> None:
        """A check that has never named a test or a finding has no bar."""
        known = None if is_base else self.by_command.get(command)
        if known:
            self.by_command[command] = Bar(known.base, results, commit)
        elif results.passed or results.failed:
            self.by_command[command] = Bar(results if is_base else Results(), results, commit)
        else:
            self.by_command.pop(command, None)
