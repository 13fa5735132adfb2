"""Keeps git, npm and Docker working in a worktree, without the logins through which they could publish."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from loki.repository.git import Git

# git quotes the address in its error, so the address gives the reason.
_NOWHERE = "/dev/null/Loki-lets-no-agent-push-to-your-remotes/"
_SETTINGS = r"^(remote\..*\.(url|pushurl)|credential\.(.*\.)?helper|core\.askpass|(commit|tag)\.gpgsign)$"
_NETWORK_ADDRESS = re.compile(
    r"(?:(?P<scheme>\w+)://)?(?:(?P<user>[^/@]+)@)?(?P<host>[^/:]+)(?(scheme)(?::\d+)?/|:)(?P<path>.+)"
)
_PACKAGE_SETTINGS = (".npmrc", ".yarnrc.yml")
_PUBLIC_REGISTRY_LOGIN = re.compile(r"^\s*//registry\.(?:npmjs\.org|yarnpkg\.com)/:.*\n?", re.M)
_NPM_VARIABLES = ("npm_config_userconfig", "NPM_CONFIG_USERCONFIG")
_DOCKER_LOGINS = ("auths", "credsStore", "credHelpers")


class GitLogins:
    """Settings for every git process in a worktree, in whichever repository it runs."""

    def __init__(self, checkout: Path) -> None:
        self.always: list[tuple[str, str]] = []
        """These refuse a push to the user's remotes, and keep the user's key from signing. A fetch still works."""
        self.without_helpers: list[tuple[str, str]] = []
        """These switch off the programs that would get a password from a key store."""
        listed = Git(checkout)("config", "-z", "--get-regexp", _SETTINGS, ok=(0, 1))
        for entry in filter(None, listed.split("\0")):
            key, _, value = entry.partition("\n")
            if key.startswith("remote."):
                self.always += [(f"url.{_NOWHERE}.pushInsteadOf", each) for each in _spellings(value, checkout)]
            elif key.endswith(".gpgsign"):
                self.always.append((key, "false"))
            else:
                self.without_helpers.append((key, ""))


def _spellings(address: str, checkout: Path) -> list[str]:
    """How the addresses that lead to this remote begin. None holds a whole password."""
    if not address:
        return []
    parts = _NETWORK_ADDRESS.fullmatch(address)
    if not parts or address.startswith("file://"):
        path = os.path.normpath(checkout / address.removeprefix("file://"))
        return [path, f"file://{path}"]
    host = parts["host"]
    path = parts["path"].rstrip("/").removesuffix(".git")
    spellings = [f"https://{host}/{path}", f"git@{host}:{path}", f"ssh://git@{host}/{path}"]
    if parts["user"] and parts["scheme"] in ("http", "https"):
        return [*spellings, f"{parts['scheme']}://{parts['user'][:4]}"]
    return [*spellings, address.rstrip("/").removesuffix(".git")]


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
