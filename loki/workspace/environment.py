"""The environment of a process in a worktree. A check must test its own worktree, not the user's checkout."""

import os
from pathlib import Path

from loki.repository import git
from loki.workspace.python import Python, pip_command

_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")
_SHARED_BUILDS = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR")
_DROPPED = (*_SHARED_BUILDS, "OLDPWD", "LOKI_API_TOKEN", "LOKI_TASK_ID", "LOKI_ATTEMPT")
# Elsewhere, each worktree's environment would outlast it.
_IN_PROJECT = {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "PIPENV_VENV_IN_PROJECT": "1"}
# An edit to a hard link would change the package in the cache, and in the user's checkout.
_NO_HARD_LINKS = {"UV_LINK_MODE": "copy", "pnpm_config_package_import_method": "clone-or-copy"}


class Environment:
    def __init__(self, checkout: Path, git_dir: Path) -> None:
        self._checkout, self._uses_lfs = checkout, (git_dir / "lfs").exists()
        self._python = Python.tied_to(checkout)
        self._known: dict[Path, dict[str, str]] = {}

    def within(self, worktree: Path, private: Path) -> dict[str, str]:
        """`private` is a folder beside the worktree, writable for its processes, that lasts as long as it."""
        if self._python:
            self._python.overlay(private / "python", worktree)
        if worktree not in self._known:
            self._known[worktree] = self._variables(worktree, private)
        return self._known[worktree]

    def install_command(self, repository: git.Git, base: str, commit: str) -> str | None:
        """For a Python project with no setup: what installs the dependencies that tasks have added."""
        if not self._python:
            return None
        return pip_command(repository.paths("diff-tree", "-z", "--name-only", "--diff-filter=AM", base, commit))

    def _variables(self, worktree: Path, private: Path) -> dict[str, str]:
        env = {name: value for name, value in git.environment().items() if name not in _DROPPED}
        env.setdefault("PATH", os.defpath)
        first: dict[str, list[Path]] = {"PATH": [worktree / ".venv/bin", worktree / "node_modules/.bin"]}
        if self._python:
            first["PATH"].append(private / "python/bin")
            # For a check that names the user's interpreter by its path.
            first["PYTHONPATH"] = [worktree / root for root in self._python.editable_roots()]
        for name in _SEARCH_PATHS:
            inherited = [self._moved(entry, worktree) for entry in env[name].split(os.pathsep)] if env.get(name) else []
            if entries := [*map(str, first.get(name, [])), *inherited]:
                env[name] = os.pathsep.join(entries)
        if self._uses_lfs:  # even `git diff` stores a changed file, and the repository's store is fenced off
            number = int(env.get("GIT_CONFIG_COUNT") or 0)
            env |= {f"GIT_CONFIG_KEY_{number}": "lfs.storage", f"GIT_CONFIG_VALUE_{number}": str(private / "lfs")}
            env["GIT_CONFIG_COUNT"] = str(number + 1)
        return env | _IN_PROJECT | _NO_HARD_LINKS | {"PWD": str(worktree), "GIT_OPTIONAL_LOCKS": "0"}

    def _moved(self, entry: str, worktree: Path) -> str:
        """A folder in the checkout becomes the same folder in the worktree."""
        path = Path(entry).resolve()
        if os.path.isabs(entry) and path.is_relative_to(self._checkout):
            return str(worktree / path.relative_to(self._checkout))
        return entry
