"""The test runners and linters that Loki knows, and where each keeps its settings."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Tool:
    name: str
    """Also the name of its table in pyproject.toml, setup.cfg, tox.ini or package.json."""
    call: str
    """A pattern for the words that start it."""
    runs_tests: bool
    settings: tuple[str, ...] = ()
    """Patterns for the names of the files that hold its settings and nothing else."""


TOOLS = (
    Tool("pytest", r"pytest|py\.test", True, ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")),
    Tool("unittest", r"unittest|manage\.py test", True),
    Tool("node", r"(?:node|tsx)(?: \S+)*? --test", True),
    Tool("jest", r"jest|react-scripts test", True, ("jest.config.*", "jest.setup.*")),
    Tool("vitest", r"vitest", True, ("vitest.config.*", "vitest.workspace.*", "vitest.setup.*")),
    Tool("mocha", r"mocha", True, (".mocharc*",)),
    Tool("go", r"go test", True),
    Tool("cargo", r"cargo(?: \+\S+)? (?:test|nextest)", True),
    Tool("phpunit", r"phpunit", True, ("phpunit.xml*",)),
    Tool("rspec", r"rspec", True, (".rspec",)),
    Tool("ruff", r"ruff", False, ("ruff.toml", ".ruff.toml")),
    Tool("flake8", r"flake8", False, (".flake8",)),
    Tool("pylint", r"pylint", False, ("pylintrc", ".pylintrc")),
    Tool("black", r"black", False),
    Tool("mypy", r"mypy", False, ("mypy.ini", ".mypy.ini")),
    Tool("pyright", r"(?:based)?pyright", False, ("pyrightconfig.json",)),
    Tool("eslint", r"eslint", False, ("eslint.config.*", ".eslintrc*", ".eslintignore")),
    Tool("prettier", r"prettier", False, ("prettier.config.*", ".prettierrc*", ".prettierignore")),
    Tool("tsc", r"(?:vue-)?tsc", False, ("tsconfig*.json",)),
    Tool("vet", r"go vet|staticcheck|golangci-lint", False, (".golangci.*", "staticcheck.conf")),
    Tool("clippy", r"cargo(?: \+\S+)? clippy", False, ("clippy.toml", ".clippy.toml")),
)

_INSTALLS = re.compile(r"\b(?:install|add)\b")


def called_by(command: str) -> Tool | None:
    """The tool that one simple command starts, directly or through a launcher such as `uv run` or `npx`."""
    starts = {}
    for tool in TOOLS:
        if found := re.search(rf"(?<![\w.-])(?:{tool.call})(?![\w./:=-])", command):
            starts[found.start()] = tool
    if not starts or _INSTALLS.search(command, 0, min(starts)):
        return None
    return starts[min(starts)]
