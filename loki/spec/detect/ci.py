"""What the repository's CI runs. It is evidence for which tools the project uses, and with which arguments."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from loki.results import definition, tools
from loki.spec.detect.folder import Folder, table

_FILES = (
    ".github/workflows/*.y*ml",
    ".gitlab-ci.yml",
    ".circleci/config.yml",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    ".travis.yml",
    ".buildkite/pipeline.yml",
)
_COMMAND_KEYS = ("run", "script", "command", "commands", "bash")
_FOLDER_KEYS = ("working-directory", "working_directory", "workingDirectory")
_VARIABLE_KEYS = ("env", "variables", "environment")
# Any other variable of CI's may be a login, or the address of a database that only CI may write to.
_MODE = re.compile(
    r"(?:\w+_)?(?:ENV|ENVIRONMENT|MODE|SETTINGS|SETTINGS_MODULE)="
    r"(?:[\w.]*[._])?(?i:tests?|testing|ci|dev|development)(?:[._]settings)?"
)
_ON_CHANGES = re.compile(r"push|pull_request|merge_group|workflow_call")
_HOOKS = {
    "ruff": "ruff check",
    "ruff-check": "ruff check",
    "ruff-format": "ruff format",
    "flake8": "flake8",
    "black": "black .",
}
_ACTIONS = {
    "pre-commit/action": "pre-commit run",
    "j178/prek-action": "prek run",
    "astral-sh/ruff-action": "ruff check",
    "golangci/golangci-lint-action": "golangci-lint run",
}
_NEEDS_CI = re.compile(r"[$`{}|<>]")
REWRITING_FLAG = re.compile(r" --(?:fix|write)\b(?!-)|(?<=prettier) -w\b")
_LARGEST_FILE = 200_000


@dataclass(frozen=True)
class Step:
    folder: Folder
    command: str
    variables: tuple[str, ...] = ()
    """What the CI file sets for it, each as NAME=value."""

    def call(self, pattern: str) -> str | None:
        """The command from where `pattern` starts, if it can run outside CI as it stands."""
        found = re.search(rf"(?<![\w./-])(?:{pattern})(?: .*|$)", self.command)
        if not found or _NEEDS_CI.search(found[0]) or tools.installs(self.command[: found.start()]):
            return None
        return REWRITING_FLAG.sub("", found[0])


class CI:
    def __init__(self, top: Folder) -> None:
        self._top = top
        self.steps: list[Step] = []
        """The simple commands of the CI files, and those of the scripts, hooks and tox environments that they run."""
        for pattern in _FILES:
            for path in top.files(pattern):
                document = _load(top.text(path))
                if _ON_CHANGES.search(str(table(document).get("on", "push"))):
                    for folder, script, variables in _scripts(document, ".", (), set()):
                        self._add(folder, script, variables)

    @property
    def shows_checks(self) -> bool:
        """False also where CI does its work in ways that cannot be read here, such as a shared workflow."""
        return any(tools.called_by(step.command) for step in self.steps)

    def within(self, folder: Folder) -> list[Step]:
        return [step for step in self.steps if folder.holds(step.folder)]

    def modes(self, folder: Folder) -> list[str]:
        """The variables, as NAME=value, with which CI puts the tests of this folder in a test or development mode."""
        for step in self.steps:
            tool = tools.called_by(step.command)
            if tool and tool.runs_tests and step.folder == folder:
                in_front = takewhile(lambda word: "=" in word, step.command.split())
                latest = {each.partition("=")[0]: re.sub("['\"]", "", each) for each in (*step.variables, *in_front)}
                return list(filter(_MODE.fullmatch, latest.values()))
        return []

    def _add(self, folder: str, script: str, variables: tuple[str, ...] = ()) -> None:
        script = re.sub(r" *\$\{\{.*?\}\}[ \t]*$", "", script, flags=re.M)  # further flags, from a build matrix
        for place, command in definition.of(script, self._top.text, folder).visited:
            step = Step(self._top.child(PurePosixPath(place)), command, variables)
            if place.startswith(("..", "/")) or step in self.steps:
                continue
            self.steps.append(step)
            if re.search(r"\b(?:pre-commit|prek) run\b", command):
                for hook in self._hooks():
                    self._add(".", hook)
            elif re.search(r"\btox\b", command) and not tools.installs(command):
                for each in _tox_commands(step.folder):
                    self._add(place, each)

    def _hooks(self) -> Iterator[str]:
        config = table(_load(self._top.text(".pre-commit-config.yaml")))
        for repository in _items(config.get("repos")):
            for hook in map(table, _items(table(repository).get("hooks"))):
                entry = str(hook.get("entry", ""))
                if entry and (hook.get("pass_filenames") == "false" or "ruff" in entry):  # ruff needs no file names
                    yield entry
                elif known := _HOOKS.get(str(hook.get("id"))):
                    yield known


def _load(text: str) -> Any:
    """Every value stays text, so that the key `on` is not read as true."""
    import yaml  # slow to import, and needed only where there is a workflow to read

    try:
        return yaml.load(text, yaml.BaseLoader) if len(text) <= _LARGEST_FILE else None
    except yaml.YAMLError, RecursionError:
        return None


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _scripts(
    node: Any, folder: str, variables: tuple[str, ...], seen: set[int]
) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each script in a CI file, between its folder and its variables. `seen` keeps aliases from being read twice."""
    if id(node) in seen:
        return
    seen.add(id(node))
    for item in _items(node):
        yield from _scripts(item, folder, variables, seen)
    node = table(node)
    for settings in (table(node, "defaults", "run"), node):
        for key in _FOLDER_KEYS:
            if isinstance(settings.get(key), str) and not settings[key].startswith("~"):
                folder = posixpath.normpath(settings[key])
    for key in _VARIABLE_KEYS:
        variables += tuple(f"{name}={value}" for name, value in table(node, key).items() if isinstance(value, str))
    for key, value in node.items():
        if key == "uses" and isinstance(value, str) and value.partition("@")[0] in _ACTIONS:
            yield folder, _ACTIONS[value.partition("@")[0]], variables
        elif key in _COMMAND_KEYS and not isinstance(value, dict):
            yield folder, "\n".join(line for line in _items(value) or [value] if isinstance(line, str)), variables
        else:
            yield from _scripts(value, folder, variables, seen)


def _tox_commands(folder: Folder) -> Iterator[str]:
    settings = table(folder.toml("pyproject.toml"), "tool", "tox") or folder.toml("tox.toml")
    for environment in (table(settings, "env_run_base"), *table(settings, "env").values()):
        for command in _items(table(environment).get("commands")):
            yield " ".join(word for word in _items(command) if isinstance(word, str))
    for commands in re.findall(r"^commands *=(.*(?:\n[ \t]+.*)*)", folder.text("tox.ini"), re.M):
        yield re.sub(r"\{posargs:?([^{}]*)\}", r"\1", commands)
