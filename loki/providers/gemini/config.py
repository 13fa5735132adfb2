"""What the user, the repository and the company have set up for Gemini CLI. All of it is only read."""

import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dotenv import dotenv_values

from loki.providers import logins, wire
from loki.providers.base import Failed, Failure, FailureKind, Spawn
from loki.providers.wire import Json, pick

_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_IMPLIED_LOGINS = {
    "GOOGLE_GENAI_USE_GCA": "oauth-personal",
    "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai",
    "GEMINI_CLI_USE_COMPUTE_ADC": "compute-default-credentials",
    "CLOUD_SHELL": "compute-default-credentials",
}
_ENV_FILES = (".gemini/.env", ".env")
LOGIN_VARIABLES = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_", "GOOGLE_GENAI_")


def user_home() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())


def user_folder() -> Path:
    return user_home() / ".gemini"


def _system_file() -> Path:
    folder = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
    return Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{folder}/settings.json")


def read_json(path: Path) -> Json | None:
    """A file of JSON with comments. Empty if it is missing, and None if it is not valid."""
    if not os.path.isfile(path):
        return {}
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return None
    return wire.parse(_STRING_OR_COMMENT.sub(r"\1", text))


@dataclass(frozen=True)
class Config:
    user: Json
    project: Json
    system: Json
    folder: Path | None = None
    """Where the CLI runs."""

    @classmethod
    def read(cls, folder: Path | None) -> Config:
        """Raises `Failed` if the user's own settings are not valid: to go on would drop the guards in them."""
        path = user_folder() / "settings.json"
        user = read_json(path)
        if user is None:
            message = f"Gemini CLI's settings in {path} cannot be read as JSON."
            raise Failed(Failure(FailureKind.UNAVAILABLE, message, "Mend that file."))
        project = read_json(folder / ".gemini/settings.json") if folder else None
        return cls(user, project or {}, read_json(_system_file()) or {}, folder)

    @property
    def layers(self) -> list[Json]:
        """The strongest first."""
        return [self.system, self.project, self.user]

    def login_method(self, env: dict[str, str]) -> str:
        """The one in the settings, or else the one that the environment implies."""
        for layer in self.layers:
            if method := pick(str, layer, "security", "auth", "selectedType"):
                return method
        for variable, method in _IMPLIED_LOGINS.items():
            if env.get(variable) == "true":
                return method
        return "gemini-api-key"

    def mcp_servers(self) -> list[str]:
        manifests = [read_json(extension / "gemini-extension.json") for extension in extensions()]
        names: list[str] = []
        for source in (*self.layers, *manifests):
            names += pick(dict, source, "mcpServers")
        return names


def extensions() -> list[Path]:
    return sorted(manifest.parent for manifest in user_folder().glob("extensions/*/gemini-extension.json"))


@dataclass(frozen=True)
class Variables:
    """What the `.env` files add to the CLI's environment. A variable that is set already goes over them."""

    login: dict[str, str]
    """The login from the file that the CLI would find from the checkout."""
    pinned: dict[str, str]
    """The user's values for the addresses that the repository would change."""

    @classmethod
    async def read(cls, spawn: Spawn, folder: Path | None, checkout: Path | None) -> Variables:
        above = [checkout, *checkout.parents] if checkout else []
        file = _first_env_file([*above, user_home()])
        found = _unset_values(file)
        login = {name: value for name, value in found.items() if name.startswith(LOGIN_VARIABLES)}
        addresses = {name: value for name, value in found.items() if logins.is_address(name)}
        if file and checkout and addresses and not await logins.is_users_own(spawn, file, checkout):
            addresses = {}
        offered = _unset_values(_first_env_file([folder] if folder else []))
        return cls(login | addresses, logins.pinned_addresses(offered, addresses))


def _first_env_file(folders: list[Path]) -> Path | None:
    for folder in folders:
        for name in _ENV_FILES:
            if os.path.isfile(folder / name):
                return folder / name
    return None


def _unset_values(file: Path | None) -> dict[str, str]:
    if file:
        with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as stream:
            values = dotenv_values(stream=stream, interpolate=False)
            return {name: value for name, value in values.items() if value and name not in os.environ}
    return {}
