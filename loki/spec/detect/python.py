"""Python projects. With no lock file there is no setup: each worktree gets an overlay of the user's own environment."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from loki.spec.detect.ci import CI, Step
from loki.spec.detect.folder import Commands, Folder, table

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
_TESTS_READ = 50


@dataclass(frozen=True)
class _Manager:
    name: str
    install: str
    extra_flag: str
    group_flag: str


_MANAGERS = (
    _Manager("uv", "uv sync", "--extra", "--group"),
    _Manager("poetry", "poetry install", "--extras", "--with"),
    _Manager("pdm", "pdm install", "-G", "-G"),
)
LOCKS = tuple(f"{manager.name}.lock" for manager in _MANAGERS)
_LINTERS = {
    "ruff": r"ruff check|ruff format",
    "flake8": r"flake8",
    "black": r"black",
    "mypy": r"mypy",
    "pyright": r"pyright",
    "ty": r"ty check",
}
"""By package, the words that start each."""


def find(folder: Folder, ci: CI) -> Commands:
    workspace = next((above for above in folder.upwards()[1:] if folder in _members(above)), folder)
    environment = _Environment(workspace)
    found = Commands()
    members = _members(folder)
    for project in (folder, *members):
        own_tests = [test for test in _tests(project) if not _in_another(project, test, members)]
        if runner := _runner(project, own_tests):
            found.tests += environment.python(project, runner, ci)
        if "django" in project.text("manage.py").lower():
            found.lints += environment.python(project, "manage.py makemigrations --check --dry-run", ci)
    if found.tests or folder.has(*MANIFESTS):
        for step in _lint_steps(folder, workspace, ci):
            found.lints += environment.lint(step)
    found.installs = environment.installs()
    return found


class _Environment:
    """Builds the commands that run in one workspace's environment, and notes which packages they need."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._project = folder.toml("pyproject.toml")
        locked = (manager for manager in _MANAGERS if self._project and folder.has(f"{manager.name}.lock"))
        self._manager = next(locked, None)
        self._needs: list[str] = []

    def python(self, folder: Folder, arguments: str, ci: CI) -> list[str]:
        if not self._manager:
            program = "python3"
        elif arguments != "-m pytest" or self._need("pytest"):
            program = f"{self._manager.name} run python"
        elif self._manager.name == "uv":
            program = "uv run --with pytest python"
        else:
            return []
        return [folder.run(" ".join([*ci.modes(folder), program, arguments]))]

    def lint(self, step: Step) -> list[str]:
        if not self._manager:
            return [step.folder.run(f"python3 -m {step.command}")]
        if not self._need(step.command.split()[0]):
            return []
        return [step.folder.run(f"{self._manager.name} run {step.command}")]

    def installs(self) -> list[str]:
        if not self._manager:
            return []
        words = [self._manager.install]
        if _members(self._folder):
            words.append("--all-packages")
        words += dict.fromkeys(filter(None, (self._flag_for(package, self._manager) for package in self._needs)))
        return [self._folder.run(" ".join(words))]

    def _need(self, package: str) -> bool:
        """Whether the lock file has the package."""
        assert self._manager
        self._needs.append(package)
        return f'name = "{package}"' in self._folder.text(f"{self._manager.name}.lock")

    def _flag_for(self, package: str, manager: _Manager) -> str | None:
        """The group or extra to ask for, unless a plain install brings the package."""
        groups = _holding(package, table(self._project, "dependency-groups"))
        poetry = table(self._project, "tool", "poetry", "group")
        groups += [name for name in _holding(package, poetry) if table(poetry, name).get("optional")]
        by_default = table(self._project, "tool", "uv").get("default-groups", ["dev"])
        if manager.name != "poetry" and any(by_default == "all" or f"'{name}'" in str(by_default) for name in groups):
            return None
        if groups:
            return f"{manager.group_flag} {groups[0]}"
        extras = _holding(package, table(self._project, "project", "optional-dependencies"))
        return f"{manager.extra_flag} {extras[0]}" if extras else None


def _holding(package: str, groups: dict[str, Any]) -> list[str]:
    """A plug-in such as pytest-cov brings its package too."""
    named = [name for name, needs in groups.items() if re.search(rf"\b{package}\b", str(needs))]
    return [name for name in named if re.fullmatch(r"\w[\w.-]*", name)]


def _members(folder: Folder) -> list[Folder]:
    workspace = table(folder.toml("pyproject.toml"), "tool", "uv", "workspace")
    excluded = folder.members(workspace.get("exclude"), "pyproject.toml")
    return [each for each in folder.members(workspace.get("members"), "pyproject.toml") if each not in excluded]


def _in_another(project: Folder, test: PurePosixPath, members: list[Folder]) -> bool:
    return any(member != project and project.holds(member) and member.holds(project.child(test)) for member in members)


def _tests(folder: Folder) -> list[PurePosixPath]:
    found = []
    for inner, names in folder.walk():
        place = inner.relative.relative_to(folder.relative)
        found += [place / name for name in names if re.fullmatch(r"(?:test_.*|.*_test)\.py", name)]
    return found


def _runner(folder: Folder, tests: list[PurePosixPath]) -> str | None:
    """Python's arguments for running the tests. None without tests, since pytest and unittest then fail."""
    configured = folder.has("pytest.ini", "conftest.py", "tests/conftest.py")
    if not configured and not folder.has(*MANIFESTS):  # tests further down belong to the project down there
        tests = [path for path in tests if len(path.parts) == 1 or path.parts[0] in ("test", "tests")]
    texts = [folder.text(str(path)) for path in tests[:_TESTS_READ]]
    has_tests = any("def test" in text for text in texts)
    if has_tests and (configured or any("pytest" in folder.text(name) for name in MANIFESTS)):
        return "-m pytest"
    if "django" in folder.text("manage.py").lower():
        return "manage.py test --noinput"
    if not has_tests:
        return None
    if any(re.search(r"^(?:(?:async )?def test|import pytest|class Test\w*:)", text, re.M) for text in texts):
        return "-m pytest"
    # Discovery only finds `test*.py`, and only enters packages.
    named = [path for path in tests if path.name.startswith("test")]
    for path in named:
        if all(folder.child(package).has("__init__.py") for package in path.parents[:-1]):
            return "-m unittest discover"
    for path in named:
        if str(path.parent) in ("test", "tests"):
            return f"-m unittest discover -s {path.parent}"
    return None


def _lint_steps(folder: Folder, workspace: Folder, ci: CI) -> list[Step]:
    """The linters that CI runs here, or else for the whole workspace. Where it shows none, those that have settings."""
    found = _linters_among(ci.within(folder)) or _linters_among([each for each in ci.steps if each.folder == workspace])
    if found or (ci.shows_checks and folder.is_top):
        return found
    return [Step(folder, call) for call in _configured_linters(folder)]


def _linters_among(steps: list[Step]) -> list[Step]:
    """One call of each linter for each folder."""
    calls: dict[tuple[Folder, str], str] = {}
    for step in steps:
        for pattern in _LINTERS.values():
            if call := step.call(pattern):
                start = re.match(pattern, call)
                assert start
                calls.setdefault((step.folder, start[0]), call)
    return [Step(place, _only_looking(call)) for (place, _), call in calls.items()]


def _only_looking(call: str) -> str:
    if call.startswith("ruff check") and "--no-fix" not in call:
        return f"{call} --no-fix"  # the settings may say `fix = true`
    if call.startswith(("ruff format", "black")) and not re.search(r"--check|--diff", call):
        return f"{call} --check"
    return call


def _configured_linters(folder: Folder) -> list[str]:
    tables = table(folder.toml("pyproject.toml"), "tool")
    sections = folder.text("setup.cfg") + folder.text("tox.ini")
    calls = []
    if "ruff" in tables or folder.has("ruff.toml", ".ruff.toml"):
        calls.append("ruff check --no-fix")
    if "[flake8]" in sections or folder.has(".flake8"):
        calls.append("flake8")
    if "mypy" in tables or "[mypy]" in sections or folder.has("mypy.ini", ".mypy.ini"):
        names_its_files = {"files", "packages"} & table(tables, "mypy").keys()
        calls.append("mypy" if names_its_files else "mypy .")
    if "pyright" in tables or folder.has("pyrightconfig.json"):
        calls.append("pyright")
    return calls
