"""Reads the findings of linters, formatters and type checkers.

A finding is named by its file and its message, without any number, so that it is the same finding after its line has
moved. Warnings are left out unless they are what makes the tool fail.
"""

import re

from loki.results.model import Status, Tally
from loki.results.runners import Reader

_PATH = r"(?P<path>[^\s:][^:]*\.\w+)"
_ONE_LINE = [
    re.compile(pattern)
    for pattern in (
        rf"{_PATH}:\d+:\d+: (?P<message>(?:[A-Z]+\d+|[a-z]+(?:-[a-z]+)+:):? .*)",  # flake8, pylint, concise ruff
        rf"{_PATH}:\d+(?::\d+)*: error: (?P<message>.*)",  # mypy
        rf" *{_PATH}:\d+:\d+ - error:? (?P<message>.*)",  # pyright, tsc --pretty
        rf"{_PATH}\(\d+,\d+\): error (?P<message>.*)",  # tsc
        r"(?P<path>[^\s:]+\.go):\d+:\d+: (?P<message>.*)",  # go vet, staticcheck, golangci-lint
        r"(?P<message>[Ww]ould reformat):? (?P<path>.*)",  # black, concise ruff format
        r"\[(?P<message>warn)\] (?P<path>\S+\.\w+)$",  # prettier --check
    )
]
# Ruff and Clippy print the message, then an arrow to the place.
_HEADING = re.compile(r"error(?:\[[\w-]+\])?: .*|[A-Z]+\d+ .*|(?:unformatted|[a-z]+(?:-[a-z]+)+): .*")
_ARROW = re.compile(r" *--> (.+):\d+:\d+$")
# ESLint prints the file, then a row for each finding.
_ESLINT_ROW = re.compile(r" +\d+:\d+ +(error|warning) +(.*)")
_TOO_MANY_WARNINGS = "ESLint found too many warnings"
# Code that does not compile is not looked at further by mypy, go vet, rustc or tsc.
_GAVE_UP = re.compile(r"errors prevented further checking|^vet: |^error\[E\d+\]|error TS1(?:0\d\d|1[0-8]\d):")


class Findings(Reader):
    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._previous = ""
        self._eslint_file = ""
        self._warnings: list[tuple[str, str]] = []

    def read(self, line: str) -> None:
        if _GAVE_UP.search(line):
            self._tally.broke_off = True
        arrow = _ARROW.match(line)
        if arrow and _HEADING.match(self._previous):
            self._add(arrow[1], self._previous.removeprefix("error: "))
        elif not self._read_eslint(line):
            self._read_one_line(line)
        self._previous = line

    def _read_one_line(self, line: str) -> None:
        for pattern in _ONE_LINE:
            if found := pattern.match(line):
                self._add(found["path"], found["message"])
                return

    def _read_eslint(self, line: str) -> bool:
        if line.startswith(_TOO_MANY_WARNINGS):
            for path, message in self._warnings:
                self._add(path, message)
            self._warnings = []
        row = _ESLINT_ROW.match(line)
        if not row:
            if line.startswith("/"):
                self._eslint_file = line
            return False
        if row[1] == "error":
            self._add(self._eslint_file, row[2])
        else:
            self._warnings.append((self._eslint_file, row[2]))
        return True

    def _add(self, path: str, message: str) -> None:
        words = re.sub(r"\b\d+\b", "#", message.replace("[*]", "")).split()  # ruff marks what it could fix with [*]
        self._tally.add(Status.FINDING, path.removeprefix("./"), " ".join(words))
