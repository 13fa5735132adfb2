"""The install and test commands that a project shows.

A command that cannot run stops the session, and one that never passes fails it. So in doubt there is none.
"""

import json
import os
import re
import tomllib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

Found = tuple[str | None, str | None]
"""A setup command and a check."""

_NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_NEVER_ENDS = re.compile(
    r"--watch(?:All)?(?![\w-]|[= ]false)|--ui\b|\b(?:nodemon|vitest (?:watch|dev)|cypress open)\b"
    r"|\b(?:mocha|ava|vitest)\b[^&|;]* -w\b"
    r"|\b(?:ng test|karma start)\b(?!.*(?:--watch[= ]false|--no-watch|--single-run))"
)
_WATCHES_OUTSIDE_CI = re.compile(r"\b(?:react-scripts|craco|react-app-rewired) test\b|\bvitest\b(?! (?:--)?run)")
_PYTHON_INSTALLS = {
    "uv": ("uv sync", "--extra", "--group"),
    "poetry": ("poetry install", "--extras", "--with"),
    "pdm": ("pdm install", "-G", "-G"),
}
_PYTHON_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
_NOT_OWN_CODE = re.compile(r"\..*|node_modules|venv|env|site-packages|build|dist|target|vendor")
_FOLDERS_SEARCHED, _TESTS_READ = 2000, 50


def commands(root: Path) -> tuple[str | None, list[str]]:
    """Its setup command, from its lock files, and its checks."""
    found = [look(root) for look in (_node, _python, _cargo, _go)]
    checks = [check for _, check in found if check]
    return " && ".join(setup for setup, _ in found if setup) or None, checks or _make(root)


def setup_only(root: Path) -> str | None:
    """Without the search for tests, where there is plainly nothing to install."""
    names = ("package.json", *(f"{tool}.lock" for tool in _PYTHON_INSTALLS))
    return commands(root)[0] if any((root / name).is_file() for name in names) else None


def _node(root: Path) -> Found:
    if not (package := _parse(root / "package.json", json.loads)):
        return None, None
    locked = [tool for name, tool in _NODE_LOCKS.items() if (root / name).is_file()]
    declared = str(package.get("packageManager")).partition("@")[0]
    tool = declared if declared in _NODE_LOCKS.values() else next(iter(locked), "npm")
    if tool in locked:
        modern_yarn = tool == "yarn" and "\n__metadata:" in "\n" + _read(root / "yarn.lock")
        setup = "npm ci" if tool == "npm" else f"{tool} install --{'immutable' if modern_yarn else 'frozen-lockfile'}"
    elif any(package.get(key) for key in ("dependencies", "devDependencies", "optionalDependencies", "workspaces")):
        setup = f"{tool} install" + " --no-package-lock" * (tool == "npm")
    else:
        setup = None
    scripts = _table(package, "scripts")
    for name in ("test", "test:ci", "test:run", "test:unit"):
        script = scripts.get(name)
        if not isinstance(script, str) or not script.strip() or "no test specified" in script:
            continue
        called = (str(scripts.get(each, "")) for each in re.findall(r"\b(?:run|yarn|pnpm) (?!run )([\w:-]+)", script))
        if not _NEVER_ENDS.search(script := " && ".join([script, *called])):
            run = f"{tool} test" if name == "test" and tool != "bun" else f"{tool} run {name}"
            return setup, "CI=true " * bool(_WATCHES_OUTSIDE_CI.search(script)) + run
    return setup, None


def _python(root: Path) -> Found:
    """With no lock file there is no setup: each worktree gets an overlay of the user's own environment."""
    project = _parse(root / "pyproject.toml", tomllib.loads)
    runner = _python_runner(root)
    tool = next((tool for tool in _PYTHON_INSTALLS if project and (root / f"{tool}.lock").is_file()), None)
    if not tool:
        return None, runner and f"python3 -m {runner}"
    setup, extra_flag, group_flag = _PYTHON_INSTALLS[tool]
    if runner == "pytest":
        poetry_groups = _table(project, "tool", "poetry", "group")
        groups = _with_pytest(_table(project, "dependency-groups"))
        groups += [name for name in _with_pytest(poetry_groups) if _table(poetry_groups, name).get("optional")]
        extras = _with_pytest(_table(project, "project", "optional-dependencies"))
        if groups and (tool == "poetry" or "dev" not in groups):
            setup += f" {group_flag} {groups[0]}"
        elif extras and not groups:
            setup += f" {extra_flag} {extras[0]}"
        if 'name = "pytest"' not in _read(root / f"{tool}.lock"):
            return setup, "uv run --with pytest python -m pytest" if tool == "uv" else None
    return setup, runner and f"{tool} run python -m {runner}"


def _with_pytest(groups: dict[str, Any]) -> list[str]:
    return [name for name, needs in groups.items() if re.fullmatch(r"\w[\w.-]*", name) and "pytest" in str(needs)]


def _python_runner(root: Path) -> str | None:
    """None without tests, since both runners then fail."""
    manifests = [_read(root / name) for name in _PYTHON_FILES if (root / name).is_file()]
    configured = any((root / name).is_file() for name in ("pytest.ini", "conftest.py", "tests/conftest.py"))
    tests = _python_tests(root)
    if not manifests and not configured:  # the tests of a folder further down belong to that folder's project
        tests = [path for path in tests if len(path.parts) == 1 or path.parts[0] in ("test", "tests")]
    texts = [_read(root / path) for path in tests[:_TESTS_READ]]
    if not any("def test" in text for text in texts):
        return None
    if configured or any("pytest" in text for text in manifests):
        return "pytest"
    if (root / "manage.py").is_file():
        return None  # Django's tests need its own runner, and often a database
    if any(re.search(r"^(?:(?:async )?def test|import pytest|class Test\w*:)", text, re.M) for text in texts):
        return "pytest"
    # Discovery only finds `test*.py`, and only enters packages.
    named = [path for path in tests if path.name.startswith("test")]
    if any(all((root / folder / "__init__.py").is_file() for folder in path.parents[:-1]) for path in named):
        return "unittest discover"
    return next(
        (f"unittest discover -s {path.parent}" for path in named if str(path.parent) in ("test", "tests")), None
    )


def _python_tests(root: Path) -> list[Path]:
    found = []
    for folder, inner, names in islice(os.walk(root), _FOLDERS_SEARCHED):
        own = (name for name in inner if not _NOT_OWN_CODE.fullmatch(name))
        inner[:] = sorted(own, key=lambda name: (not name.startswith("test"), name))
        tests = sorted(name for name in names if re.fullmatch(r"(?:test_.*|.*_test)\.py", name))
        found += [Path(folder, name).relative_to(root) for name in tests]
    return found


def _cargo(root: Path) -> Found:
    manifest = _parse(root / "Cargo.toml", tomllib.loads)
    return None, "cargo test --workspace" if "workspace" in manifest else "cargo test" if manifest else None


def _go(root: Path) -> Found:
    return None, "go test ./..." if (root / "go.mod").is_file() else None


def _make(root: Path) -> list[str]:
    """Only where nothing else is found, as its target usually runs the same tests."""
    text = next(filter(None, (_read(root / name) for name in ("GNUmakefile", "makefile", "Makefile"))), "")
    targets = {name for names in re.findall(r"^(\w[\w .-]*+):(?!:*=)", text, re.M) for name in names.split()}
    return [f"make {name}" for name in ("test", "check") if name in targets][:1]


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    except OSError:
        return ""


def _parse(path: Path, loads: Callable[[str], Any]) -> dict[str, Any]:
    try:
        return _table(loads(_read(path)))
    except (ValueError, RecursionError):
        return {}


def _table(value: Any, *keys: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {}
    return _table(value.get(keys[0]), *keys[1:]) if keys else value
