"""Finds the edits that can change a check's verdict without changing the product.

Those are edits to existing tests and their expected values, to a tool's settings, and to the scripts and rules that a
check runs. Whether such an edit is right is for a reviewer to say. New tests are never among them.
"""

import ast
import json
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from fnmatch import fnmatch
from pathlib import PurePosixPath
from typing import Any

from loki.contract.text import one_line
from loki.results import definition, tools
from loki.results.definition import Read
from loki.results.tools import Tool

_TEST_DATA = re.compile(r"(?:^|/)(?:tests?|__tests__|__snapshots__|testdata|spec/fixtures)/|\.(?:snap|golden)$")
_DECIDES_NOTHING = re.compile(
    r"$|#(?!\[)|//|(?:import|use|using) |from \S+ import |(?:const|let|var) .*= require\(|\w+,$|[\])};,]+$"
)
_PLANNED_ASSERTIONS = re.compile(r"(\w+\.plan|expect\.assertions)\((\d{1,9})\);?")
_PYTEST_HOOK = re.compile(r"def pytest_\w+|autouse|collect_ignore|pytest_plugins")
_LONGEST_COMPARED = 5000


@dataclass(frozen=True)
class Change:
    paths: Sequence[str]
    before: Read
    after: Read


def to_tests(change: Change) -> list[str]:
    """A sentence for each file whose existing tests are edited. A line that has moved to another file is kept."""
    old = {path: _test_lines(path, change.before) for path in change.paths}
    new = {path: _test_lines(path, change.after) for path in change.paths}
    moved = Counter[str]()
    for path in change.paths:
        moved += _counted(new[path]) - _counted(old[path])
    found = []
    for path in change.paths:
        if not old[path] or _differ_only_in_layout(path, old[path], new[path]):
            continue
        missing = _counted(old[path]) - _counted(new[path])
        lost = missing - moved
        moved -= missing
        if lost and not new[path]:
            found.append(f"deletes tests from {path}")
        elif line := next(iter(lost), None) or _inserted_into_a_test(path, old[path], new[path]):
            found.append(f"changes existing tests in {path}, at `{one_line(line, 80)}`")
    return found


def to_checks(change: Change, commands: Iterable[str], working: Iterable[str]) -> list[str]:
    """A sentence for each file that says what a check runs, or holds the settings of a tool that it runs.

    A file of settings that is new counts only for the `working` commands, which have already given a verdict.
    """
    found = ["edits loki.toml"] if "loki.toml" in change.paths else []
    for command in commands:
        before = definition.of(command, change.before)
        if any(path in change.paths for path, _ in before.parts):
            after = definition.of(command, change.after)
            found += [f"edits what a check runs, in {path}" for path in _rewritten(before, after, change)]
        for tool in dict.fromkeys(before.tools):
            for path in change.paths:
                old = _settings(tool, path, change.before)
                if (old or command in working) and old != _settings(tool, path, change.after):
                    found.append(f"edits the settings of {tool.name}, in {path}")
    return list(dict.fromkeys(found))


def _rewritten(before: definition.Definition, after: definition.Definition, change: Change) -> list[str]:
    """The changed files in which a part that was there differs, or which add a part, such as a `pretest` script."""
    parts = {**before.parts, **after.parts}
    differing = (key for key in parts if before.parts.get(key, "").split() != after.parts.get(key, "").split())
    return [path for path, _ in differing if path in change.paths and change.before(path)]


def _test_lines(path: str, read: Read) -> list[str]:
    if tools.is_test_code(path) or (_TEST_DATA.search(path) and PurePosixPath(path).stem.upper() != "README"):
        return read(path).splitlines()
    if path.endswith(".rs"):  # Rust keeps its unit tests at the end of the file that they test
        return read(path).partition("#[cfg(test)]\nmod ")[2].splitlines()
    return []


def _counted(lines: list[str]) -> Counter[str]:
    """A line that plans for three assertions counts three times, so to plan for more loses nothing."""
    counts = Counter[str]()
    for line in map(str.strip, lines):
        if plan := _PLANNED_ASSERTIONS.fullmatch(line):
            counts[f"{plan[1]}(…)"] += int(plan[2])
        elif not _DECIDES_NOTHING.match(line) or re.fullmatch(r"\d+,", line):
            counts[line] += 1
    return counts


def _differ_only_in_layout(path: str, old: list[str], new: list[str]) -> bool:
    """Python's formatters also move brackets, and only a parser can tell whether that changes the meaning."""
    if path.endswith(".py"):
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
            if ast.compare(ast.parse("\n".join(old)), ast.parse("\n".join(new))):
                return True
    return _without_layout(old) == _without_layout(new)


def _without_layout(lines: list[str]) -> str:
    """What a formatter leaves the same."""
    return re.sub(r"[\s,;]", "", "".join(lines)).replace("'", '"')


def _inserted_into_a_test(path: str, old: list[str], new: list[str]) -> str | None:
    """A new line that stands before existing code of the same block, as an early `return` or a decorator does."""
    if not tools.is_test_code(path) or max(len(old), len(new)) > _LONGEST_COMPARED:
        return None
    old = [line for line in old if _counted([line])]
    new = [line for line in new if _counted([line])]
    for kind, at, _, start, end in SequenceMatcher(None, old, new).get_opcodes():
        inserted = new[start:end]
        if kind != "insert" or at == len(old) or any(map(tools.DEFINES_A_TEST.search, inserted)):
            continue
        if inserted[-1].lstrip().startswith(("@", "#[")):
            return inserted[-1].strip()
        in_the_same_block = 0 < _indent(old[at]) <= min(map(_indent, inserted))
        if (
            in_the_same_block
            and not tools.DEFINES_A_TEST.search(old[at])
            and not re.search("assert|expect", inserted[-1])
        ):
            return inserted[0].strip()
    return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _settings(tool: Tool, path: str, read: Read) -> object:
    """The part of this file that the tool obeys. It is empty or None if there is none."""
    name = PurePosixPath(path).name
    if any(fnmatch(name, pattern) for pattern in tool.settings):
        return read(path).split() or None
    if name == "pyproject.toml":
        return _value(tomllib.loads, read(path), "tool", tool.name)
    if name == "package.json":
        return _value(json.loads, read(path), "eslintConfig" if tool.name == "eslint" else tool.name)
    if name in ("setup.cfg", "tox.ini"):
        sections = re.findall(rf"^\[(?:tool:)?{tool.name}\b.*(?:\n(?!\[).*)*", read(path), re.M)
        return "".join(sections).split() or None
    if name == "conftest.py" and tool.name == "pytest":  # plain fixtures affect only the tests that ask for them
        return _PYTEST_HOOK.findall(read(path)) or None
    return None


def _value(loads: Any, text: str, *keys: str) -> object:
    try:
        value = loads(text)
        for key in keys:
            value = value[key]
    except ValueError, LookupError, TypeError, RecursionError:
        return None
    return value
