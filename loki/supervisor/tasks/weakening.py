"""Notices when a change weakens what checks it: tests deleted or skipped, or a check's own definition edited."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath

from loki.contract.text import some
from loki.repository.branch import Work
from loki.repository.git import Git

_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__)/.*\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|sh|swift|exs|c|cc|cpp)$"
    r"|(?:^|/)(?:test_[^/]*|tests?\.\w+|conftest\.py|[^/]*(?:[._-](?:test|spec)|Tests?)\.\w+)$"
)
_TEST_NAME = re.compile(
    r"^\s*(?:async\s+)?(?:def|func|function)\s+([Tt]est\w*)"
    r"|^\s*[xf]?(?:it|test)(?:\.\w+)?[\s(]+['\"`](.+?)['\"`]"
    r"|(?:#\[(?:\w+::)?test\]|@Test|\[(?:Fact|Test)\])[^(]{0,200}?(\w+)\s*\(",
    re.M,
)
_SKIP = re.compile(
    r"pytest\.(?:mark\.)?(?:skip|xfail)|\bskipTest\b|@(?:unittest\.)?(?:skip|expectedFailure)|SkipTest|collect_ignore"
    r"|\b(?:it|test|describe)\.(?:skip|todo|only)\b|\bx(?:it|describe|test)\b|\bt\.Skip|#\[ignore|@Disabled|@Ignore"
)
_ASSERTION = re.compile(r"^[^#/\n]*\b(?:assert|expect\(|t\.(?:Error|Fatal))", re.M)
_SCRIPT = re.compile(r"\.(?:ba)?sh$|check|test|lint|verify|\bci\b", re.I)
_PYTEST_KEYS = re.compile(r"^\s*(?:addopts|testpaths|python_files|norecursedirs)\s*=.*", re.M)


def findings(git: Git, work: Work, changes: dict[str, bool], commands: list[str]) -> list[str]:
    """`changes` says of each path whether it is new."""
    words = {word.removeprefix("./") for command in commands for word in re.findall(r"[\w./:@-]+", command)}

    def text(commit: str, path: str) -> str:
        return git.run("cat-file", "blob", f"{commit}:{path}")[1]

    found = []
    tests = [path for path in changes if _TEST_FILE.search(path) or path.endswith(".rs")]
    if old_tests := {path: text(work.base, path) for path in tests if not changes[path]}:
        found += _lost_tests(old_tests, {path: text(work.commit, path) for path in tests})
    for path, new in changes.items():
        name = PurePosixPath(path).name
        if path == "loki.toml":
            found.append("edits loki.toml")
        elif new and name == "conftest.py" and _SKIP.search(text(work.commit, path)):
            found.append(f"skips tests in {path}")
        elif not new and (part := _definition(path, words)):
            before = part(text(work.base, path))
            if before and before != part(text(work.commit, path)):
                found.append(f"edits what a check runs, in {path}")
    return found


def of_held_tests(git: Git, held_tree: str, work: Work) -> list[str]:
    """Tests that an earlier task has written first are not on the base yet, but count all the same."""
    changed = git.paths("diff-tree", "-r", "-z", "--name-only", held_tree, work.tree)
    tests = {path: False for path in changed if _TEST_FILE.search(path)}
    return findings(git, Work(work.commit, work.tree, held_tree), tests, [])


def _lost_tests(before: dict[str, str], after: dict[str, str]) -> list[str]:
    """A test that has moved to another file is not lost."""
    found = []
    kept = {name for text in after.values() for name in _names(text)}
    assertions_fell = sum(map(_assertions, after.values())) < sum(map(_assertions, before.values()))
    for path, old in before.items():
        new = after[path]
        if lost := sorted(_names(old) - kept):
            found.append(f"deletes tests from {path}: {some(lost, 5)}")
        elif not _TEST_FILE.search(path):
            continue
        elif not new and old.strip() and not _names(old) and old not in after.values():
            found.append(f"deletes {path}")
        elif len(_SKIP.findall(new)) > len(_SKIP.findall(old)):
            found.append(f"skips tests in {path}")
        elif assertions_fell and _assertions(new) < _assertions(old):
            found.append(f"removes assertions from {path}")
    return found


def _names(text: str) -> set[str]:
    return {"".join(groups) for groups in _TEST_NAME.findall(text)}


def _assertions(text: str) -> int:
    return len(_ASSERTION.findall(text))


def _definition(path: str, words: set[str]) -> Callable[[str], object] | None:
    """How to pick, from this file, the part that the checks run."""
    name = PurePosixPath(path).name
    if name == "package.json" and words & {"npm", "pnpm", "yarn", "bun"}:
        return lambda text: _reached(_scripts(text), words)
    if name.lower() in ("makefile", "gnumakefile", "justfile") and words & {"make", "just"}:
        return lambda text: _reached(_recipes(text), words)
    if name in ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini") and "pytest" in words:
        return lambda text: ["pytest", *_PYTEST_KEYS.findall(text)] if name != "pyproject.toml" else _pytest(text)
    if path in words and _SCRIPT.search(path) and not _TEST_FILE.search(path):
        return str
    return str if path in words and path.endswith(".sh") else None


def _reached(bodies: dict[str, str], words: set[str]) -> dict[str, str]:
    """The scripts or targets that the checks name, and those that these name in turn."""
    reached: dict[str, str] = {}
    names = [name for word in words for name in (word, f"pre{word}", f"post{word}")]
    for name in names:  # grows as it goes
        if name in bodies and name not in reached:
            reached[name] = bodies[name]
            names += re.findall(r"[\w.:-]+", bodies[name])
    return reached


def _scripts(text: str) -> dict[str, str]:
    try:
        return {name: str(body) for name, body in json.loads(text)["scripts"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def _recipes(text: str) -> dict[str, str]:
    return {name: body.strip() for name, body in re.findall(r"^([\w.-]+)\s*:(?!=)(.*(?:\n[ \t].*)*)", text, re.M)}


def _pytest(text: str) -> object:
    try:
        table = tomllib.loads(text).get("tool", {}).get("pytest", {})
    except ValueError:
        return None
    options = {**table, **table.get("ini_options", {})}
    return [
        "pytest",
        *(options.get(key) for key in ("addopts", "testpaths", "python_files", "norecursedirs")),
    ]
