"""The environment of a process in a worktree. A check must test its own worktree, not the user's checkout."""

import os
from pathlib import Path

from loki.workspace import git

_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")
_DROPPED = (
    "VIRTUAL_ENV",
    "UV_PROJECT_ENVIRONMENT",
    "OLDPWD",
    "LOKI_API_TOKEN",
    "LOKI_TASK_ID",
    "LOKI_ATTEMPT",
)


class Environment:
    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout

    def within(self, worktree: Path, private: Path) -> dict[str, str]:
        """`private` is a folder beside the worktree, writable for its processes, that lasts as long as it."""
        env = {name: value for name, value in git.environment().items() if name not in _DROPPED}
        for name in _SEARCH_PATHS:
            if name in env:
                env[name] = os.pathsep.join(self._moved(entry, worktree) for entry in env[name].split(os.pathsep))
        own = [worktree / ".venv/bin", worktree / "node_modules/.bin"]
        env["PATH"] = os.pathsep.join([*map(str, own), env.get("PATH", os.defpath)])
        return env | {"PWD": str(worktree), "GIT_OPTIONAL_LOCKS": "0"}

    def _moved(self, entry: str, worktree: Path) -> str:
        """A folder in the checkout becomes the same folder in the worktree."""
        path = Path(entry).resolve()
        if os.path.isabs(entry) and path.is_relative_to(self._checkout):
            return str(worktree / path.relative_to(self._checkout))
        return entry
