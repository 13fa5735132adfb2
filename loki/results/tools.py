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
    Tool("maven", r"mvnw?(?: \S+)*? (?:test|verify)", True),
    Tool("gradle", r"gradlew?(?: \S+)*? (?:test|check)", True),
    Tool("ctest", r"ctest", True),
    Tool("phpunit", r"phpunit", True, ("phpunit.xml*",)),
    Tool("rspec", r"rspec", True, (".rspec",)),
    Tool("ruff", r"ruff", False, ("ruff.toml", ".ruff.toml")),
    Tool("flake8", r"flake8", False, (".flake8",)),
    Tool("pylint", r"pylint", False, ("pylintrc", ".pylintrc")),
    Tool("black", r"black", False),
    Tool("mypy", r"mypy", False, ("mypy.ini", ".mypy.ini")),
    Tool("pyright", r"(?:based)?pyright", False, ("pyrightconfig.json",)),
    Tool("ty", r"ty check", False, ("ty.toml",)),
    Tool("eslint", r"eslint", False, ("eslint.config.*", ".eslintrc*", ".eslintignore")),
    Tool("prettier", r"prettier", False, ("prettier.config.*", ".prettierrc*", ".prettierignore")),
    Tool("tsc", r"(?:vue-)?tsc", False, ("tsconfig*.json",)),
    Tool("vet", r"go vet|staticcheck|golangci-lint", False, (".golangci.*", "staticcheck.conf")),
    Tool("clippy", r"cargo(?: \+\S+)? clippy", False, ("clippy.toml", ".clippy.toml")),
)

DEFINES_A_TEST = re.compile(
    r"(?i:(?:def|class|func|function) test)|\b(?:it|test|describe)(?:\.\w+)*(?: ?\(| ['\"])|[@\[]\w*(?:[Tt]est|Fact)"
)
"""Finds the line with which a test begins, in most languages."""
_TEST_CODE = re.compile(
    r"(?:(?:^|/)(?:tests?|spec|__tests__)/.*|(?:^|/)(?:test_[^/]*|tests?|conftest)|[._-](?:test|spec)|[a-z]Tests?)"
    r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|scala|[cf]s|php|sh|bats|swift|dart|exs|c|cc|cpp)$"
)


def called_by(command: str) -> Tool | None:
    """The tool that one simple command starts, directly or through a launcher such as `uv run` or `npx`."""
    starts = {}
    for tool in TOOLS:
        if found := re.search(rf"(?<![\w.-])(?:{tool.call})(?![\w./:=-])", command):
            starts[found.start()] = tool
    if not starts or installs(command[: min(starts)]):
        return None
    return starts[min(starts)]


def installs(command: str) -> bool:
    """Whether the names that follow these words are packages, and not programs to start."""
    return bool(re.search(r"\b(?:install|add)\b", command))


def is_test_code(path: str) -> bool:
    """Whether the file is named or placed as tests are."""
    return bool(_TEST_CODE.search(path))
