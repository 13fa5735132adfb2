"""Per-test results, from the JUnit XML that a check writes."""

import re
import shlex
from pathlib import Path

from loki.workspace.artifacts import INSTALLED
from loki.workspace.worktree import Worktree

# How pytest and pytest-timeout say it.
_BROKE_OFF = re.compile(r"^!+ (?:[\w.]*(?:Interrupt|Exit:)|stopping after|session-timeout)|^INTERNALERROR>", re.M)


def pytest_options(temp: Path) -> str:
    """Has pytest report every test, even where one file cannot be imported."""
    return f"--junitxml={shlex.quote(str(temp / 'junit.xml'))} --continue-on-collection-errors --maxfail=0"


def to_the_end(command: str) -> str:
    """Without the flags that have pytest stop at an old failure."""

    def whole_run(call: re.Match[str]) -> str:
        arguments = re.sub(r" (?:-x|--exitfirst|--maxfail[= ]\d+)(?=\s|$)", "", call[0])
        return re.sub(r" -([qvsl]*)x([qvsl]*)(?=\s|$)", r" -\1\2", arguments)

    return re.sub(r"\bpytest\b[^;&|\n]*", whole_run, command)


def ran_whole(command: str, output: str) -> bool:
    """Results that a failure has cut short say nothing of what would have run after it."""
    *before, last = command.split("&&")
    runs_tests = re.compile(r"test|spec|junit", re.I).search
    if before and (any(map(runs_tests, before)) or not runs_tests(last)):
        return False
    return not _BROKE_OFF.search(output)


def reports(worktree: Worktree, temp: Path, command: str) -> dict[Path, int]:
    """The XML files that a check could have written, each with the time of its last change."""
    installed = [f"--exclude={pattern}" for pattern in INSTALLED]
    untracked = worktree.git.paths("ls-files", "-z", "-o", "-m", *installed)
    names = [name for name in untracked if name.endswith(".xml")] + re.findall(r"[^\s='\"]+\.xml", command)
    paths = [*temp.glob("*.xml"), *(worktree.path / name for name in names)]
    return {path: path.stat().st_mtime_ns for path in paths if path.is_file()}


def failures(paths: list[Path]) -> frozenset[str] | None:
    """The tests that failed; None if no file holds any test."""
    from xml.etree.ElementTree import ParseError, iterparse

    failed, seen = set(), False
    for path in paths:
        try:
            for _, element in iterparse(path):
                if element.tag == "testcase":
                    seen = True
                    if element.find("failure") is not None or element.find("error") is not None:
                        failed.add("::".join(filter(None, (element.get("classname"), element.get("name")))))
                    element.clear()
        except (ParseError, LookupError, ValueError):  # not XML, or in an encoding that expat lacks
            continue
    return frozenset(failed) if seen else None
