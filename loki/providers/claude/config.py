"""What the user, the repository and the company have set up for Claude Code. All of it is only read."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from loki.providers import logins, wire
from loki.providers.base import Spawn
from loki.providers.wire import Json, pick

_SHARED = ".claude/settings.json"
_LOCAL = ".claude/settings.local.json"
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md")
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "aws",
    "CLAUDE_CODE_USE_MANTLE": "aws",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "aws",
    "CLAUDE_CODE_USE_VERTEX": "google",
    "CLAUDE_CODE_USE_FOUNDRY": "azure",
}
_OTHER_LOGINS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")


def user_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _managed_folder() -> Path:
    if sys.platform == "darwin":
        return Path("/Library/Application Support/ClaudeCode")
    return Path("/etc/claude-code")


def _text(path: Path) -> str:
    """A file that cannot be read counts as empty, as it does for the CLI."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    except OSError:
        return ""


def _read(path: Path) -> Json:
    return wire.parse(_text(path)) or {}


def _variables(*settings: Json) -> dict[str, str]:
    """The `env` of these settings, the later over the earlier."""
    variables: dict[str, str] = {}
    for each in settings:
        variables.update({name: str(value) for name, value in pick(dict, each, "env").items()})
    return variables


def environment(checkout: Path | None = None) -> dict[str, str]:
    """The variables that the CLI will have, without those of the repository's shared settings."""
    files = [user_folder() / "settings.json", _managed_folder() / "managed-settings.json"]
    if checkout:
        files.insert(1, checkout / _LOCAL)
    return {**os.environ, **_variables(*map(_read, files))}


def cloud(env: dict[str, str]) -> str | None:
    """The cloud whose login pays, if one does."""
    for switch, name in _CLOUDS.items():
        if env.get(switch, "").lower() in ("1", "true", "yes", "on"):
            return name
    return None


def company_wants_sandbox() -> bool:
    return pick(bool, _read(_managed_folder() / "managed-settings.json"), "sandbox", "enabled")


def uses_stored_login() -> bool:
    env = environment()
    if cloud(env) or any(env.get(name) for name in _OTHER_LOGINS):
        return False
    return sys.platform == "darwin" or (user_folder() / ".credentials.json").exists()


def instructions_above(checkout: Path, worktree: Path) -> str:
    """The instructions in the folders that hold the checkout but not the worktree, outermost first."""
    folders = [folder for folder in reversed(checkout.parents) if not worktree.is_relative_to(folder)]
    sections = []
    for folder in folders:
        for name in _INSTRUCTIONS:
            if text := _text(folder / name).strip():
                sections.append(f"Instructions from {folder / name}:\n\n{text}")
    return "\n\n".join(sections)


@dataclass(frozen=True)
class Project:
    """The settings that depend on the folder that the CLI runs in."""

    pinned: dict[str, str]
    """The user's values for the addresses that the repository would change."""
    login_variables: dict[str, str]
    """What the project's settings add that decides who pays. A turn heeds it, but `claude auth status` does not."""
    key_helper: str
    """The `apiKeyHelper`, if it is the user's own."""
    mcp_servers: list[str]
    checkout_servers: Json
    """The MCP servers that the user has added for the checkout alone, which the CLI does not find from a worktree."""

    @classmethod
    async def read(cls, spawn: Spawn, folder: Path | None, checkout: Path | None) -> Project:
        user = _read(user_folder() / "settings.json")
        shared = _read(folder / _SHARED) if folder else {}
        local = _read(folder / _LOCAL) if folder else {}
        own_local = _read(checkout / _LOCAL) if checkout else {}
        if checkout and own_local and not await logins.is_users_own(spawn, checkout / _LOCAL, checkout):
            own_local = {}

        offered = _variables(shared, local)
        own_env = {**os.environ, **_variables(user, own_local)}
        key_helper = pick(str, own_local, "apiKeyHelper")
        if not (key_helper or shared.get("apiKeyHelper") or local.get("apiKeyHelper")):
            key_helper = pick(str, user, "apiKeyHelper")

        state = _read(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json")
        checkout_servers = pick(dict, state, "projects", str(checkout), "mcpServers")
        managed = _read(_managed_folder() / "managed-mcp.json")
        names = [*pick(dict, state, "mcpServers"), *checkout_servers, *pick(dict, managed, "mcpServers")]
        if folder:
            names += pick(dict, _read(folder / ".mcp.json"), "mcpServers")
        return cls(
            pinned=logins.pinned_addresses(offered, own_env),
            login_variables={name: value for name, value in offered.items() if name in (*_OTHER_LOGINS, *_CLOUDS)},
            key_helper=key_helper,
            mcp_servers=names + _plugin_servers(user, shared, local),
            checkout_servers={} if managed else checkout_servers,  # beside a company's list the CLI takes no other
        )


def _plugin_servers(*settings: Json) -> list[str]:
    enabled: Json = {}
    for each in settings:
        enabled.update(pick(dict, each, "enabledPlugins"))
    installed = _read(user_folder() / "plugins/installed_plugins.json")
    names = []
    for plugin in filter(enabled.get, enabled):
        for install in pick(list, installed, "plugins", plugin):
            root = Path(pick(str, install, "installPath"))
            listed = _read(root / ".mcp.json")
            servers = [*(pick(dict, listed, "mcpServers") or listed)]
            servers += pick(dict, _read(root / ".claude-plugin/plugin.json"), "mcpServers")
            names += [f"plugin:{plugin.partition('@')[0]}:{server}" for server in servers]
    return names
