"""Claude Code's folder in the user's home: which parts an agent may write, and which it must not."""

import sys
from pathlib import Path

from loki.providers.claude import config
from loki.providers.folders import CliFolder, ensure

_STATE = ("projects/", "sessions/", "session-env/", "shell-snapshots/")
_SETUP = {
    "settings.json": "{}\n",
    "CLAUDE.md": "",
    **dict.fromkeys(("agents/", "commands/", "hooks/", "plugins/", "rules/", "skills/"), ""),
}


def state_paths() -> list[Path]:
    folder = _folder()
    paths = folder.writable()
    if (folder.path / "plugins/installed_plugins.json").exists():  # without this folder, no hook of a plugin runs
        paths.append(ensure(folder.path / "plugins", "data/"))
    if sys.platform == "darwin" and folder.renews_login:
        paths.append(Path.home() / "Library/Keychains")
    return paths


def protected_paths() -> list[Path]:
    folder = _folder()
    return [*folder.protected(), *folder.path.resolve().glob("projects/*/memory")]


def _folder() -> CliFolder:
    return CliFolder(config.user_folder(), _STATE, login=(), setup=_SETUP, renews_login=config.uses_stored_login())
