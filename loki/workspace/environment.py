"""The search paths of a process in a worktree. A check must test its own worktree, not the user's checkout."""

import os
from pathlib import Path

from loki.repository import git
from loki.workspace.python import Python, pip_command

_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")
_SHARED_BUILDS = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR")
_DROPPED = (*_SHARED_BUILDS, "OLDPWD", "LOKI_API_TOKEN", "LOKI_TASK_ID", "LOKI_ATTEMPT")
_FIXED = {
    "GIT_OPTIONAL_LOCKS": "0",
    # Anywhere else, each worktree's virtual environment would outlast it.
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "PIPENV_VENV_IN_PROJECT": "1",
    # An edit to a hard link would change the package in the cache, and in the user's checkout.
    "UV_LINK_MODE": "copy",
    "pnpm_config_package_import_method": "clone-or-copy",
}


class Environment:
    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        self._python = Python.tied_to(checkout)
        self._by_worktree: dict[Path, dict[str, str]] = {}

    def within(self, worktree: Path, private: Path) -> dict[str, str]:
        """The user's variables, with all that points into the checkout pointing into the worktree.

        `private` is a folder beside the worktree, writable for its processes, that lasts as long as it does.
        """
        if self._python:
            self._python.overlay(private / "python", worktree)
        if worktree not in self._by_worktree:
            self._by_worktree[worktree] = self._variables(worktree, private)
        return dict(self._by_worktree[worktree])

    def install_command(self, repository: git.Git, base: str, commit: str) -> str | None:
        """For a Python project with no setup: the command that installs the dependencies that tasks have added."""
        if not self._python:
            return None
        return pip_command(repository.paths("diff-tree", "-z", "--name-only", "--diff-filter=AM", base, commit))

    def _variables(self, worktree: Path, private: Path) -> dict[str, str]:
        env = {name: value for name, value in git.environment().items() if name not in _DROPPED}
        env.setdefault("PATH", os.defpath)
        own_folders = self._own_folders(worktree, private)
        for name in _SEARCH_PATHS:
            entries = [str(folder) for folder in own_folders.get(name, [])]
            if env.get(name):
                entries += [self._moved(entry, worktree) for entry in env[name].split(os.pathsep)]
            if entries:
                env[name] = os.pathsep.join(entries)
        return env | _FIXED | {"PWD": str(worktree)}

    def _own_folders(self, worktree: Path, private: Path) -> dict[str, list[Path]]:
        """What comes first in each search path."""
        folders = {"PATH": [worktree / ".venv/bin", worktree / "node_modules/.bin"]}
        if self._python:
            folders["PATH"].append(private / "python/bin")
            # This is for a check that names the user's interpreter by its path.
            folders["PYTHONPATH"] = [worktree / root for root in self._python.editable_roots()]
        return folders

    def _moved(self, entry: str, worktree: Path) -> str:
        """A folder in the checkout becomes the same folder in the worktree."""
        path = Path(entry).resolve()
        if os.path.isabs(entry) and path.is_relative_to(self._checkout):
            return str(worktree / path.relative_to(self._checkout))
        return entry
