"""Keeps git, npm and Docker working in a worktree, without the logins through which they could publish."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from loki.repository import pushes
from loki.repository.config import Setting
from loki.repository.git import Git

_GIT_SETTINGS = r"^((remote|submodule)\..*url|credential\.(.*\.)?helper|core\.askpass|(commit|tag)\.gpgsign)$"
_PACKAGE_SETTINGS = (".npmrc", ".yarnrc.yml")
_PUBLIC_REGISTRY_LOGIN = re.compile(r"^\s*//registry\.(?:npmjs\.org|yarnpkg\.com)/:.*\n?", re.M)
_NPM_VARIABLES = ("npm_config_userconfig", "NPM_CONFIG_USERCONFIG")
_DOCKER_LOGINS = ("auths", "credsStore", "credHelpers")


class GitLogins:
    """Settings for every git process in a worktree, in whichever repository it runs."""

    def __init__(self, checkout: Path) -> None:
        listed = Git(checkout)("config", "-z", "--get-regexp", _GIT_SETTINGS, ok=(0, 1))
        found: list[Setting] = []
        for entry in filter(None, listed.split("\0")):
            name, _, value = entry.partition("\n")
            found.append((name, value))
        self._no_pushes = pushes.refusing_remotes(found, checkout)
        self._no_signing = [(name, "false") for name, _ in found if name.endswith(".gpgsign")]
        self._no_helpers = [(name, "") for name, _ in found if name.endswith((".helper", ".askpass"))]

    def variables(self, env: Mapping[str, str], with_helpers: bool) -> dict[str, str]:
        """The settings as variables, after those in `env`. A helper is a program that gets git a password."""
        settings = self._no_pushes + self._no_signing
        if not with_helpers:
            settings += self._no_helpers
        variables = {"GIT_TERMINAL_PROMPT": "0"}
        first = int(env.get("GIT_CONFIG_COUNT") or 0)
        for number, (name, value) in enumerate(settings, first):
            variables[f"GIT_CONFIG_KEY_{number}"] = name
            variables[f"GIT_CONFIG_VALUE_{number}"] = value
            variables["GIT_CONFIG_COUNT"] = str(number + 1)
        return variables


def variables_in_package_settings(checkout: Path) -> list[str]:
    """The variables that npm's and Yarn's settings refer to, such as the token for a forge's own registry."""
    names = []
    for folder in (checkout, Path.home()):
        for file in _PACKAGE_SETTINGS:
            names += re.findall(r"\$\{(\w+)", _read(folder / file))
    return names


def npm_settings() -> Path | None:
    """The user's npm settings, if they hold a login with which a package could be published to the world."""
    named = [os.environ[name] for name in _NPM_VARIABLES if name in os.environ]
    file = Path(named[0]) if named else Path.home() / ".npmrc"
    return file if _PUBLIC_REGISTRY_LOGIN.search(_read(file)) else None


def npm_without_login(original: Path, folder: Path) -> dict[str, str]:
    """Copy the settings into `folder`, and return the variables that name the copy. A company's registry stays."""
    copy = folder / ".npmrc"
    if not os.path.lexists(copy):
        copy.write_text(_PUBLIC_REGISTRY_LOGIN.sub("", _read(original)))
    return dict.fromkeys(_NPM_VARIABLES, str(copy))


def docker_without_login(original: Path, folder: Path) -> dict[str, str]:
    """Copy the settings into `folder`, and return the variables that name the copy. Contexts and plug-ins stay."""
    copy = folder / ".docker"
    with suppress(FileExistsError, ValueError, AttributeError):  # it is there already, or Docker could not read it
        copy.mkdir()
        for name in ("contexts", "cli-plugins"):
            if (original.parent / name).exists():
                (copy / name).symlink_to(original.parent / name)
        settings = {key: value for key, value in json.loads(_read(original)).items() if key not in _DOCKER_LOGINS}
        (copy / "config.json").write_text(json.dumps(settings))
    return {"DOCKER_CONFIG": str(copy)}


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
