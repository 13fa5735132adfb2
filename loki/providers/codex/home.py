"""Codex's folder in the user's home, and what can be read from it before Codex runs."""

import os
import sqlite3
import tomllib
from contextlib import closing, suppress
from pathlib import Path

from loki.providers import wire
from loki.providers.folders import CliFolder, ensure
from loki.providers.wire import Json, pick

# Codex makes and deletes files beside its databases, which by default lie beside its settings.
_DATABASES = "loki-databases/"
_STATE = ("sessions/", "shell_snapshots/", "thread-writer-locks/", "tmp/", "installation_id", _DATABASES)
_LOGIN = ("auth.json", "auth.lock", "auth.json.lock", "secrets/")
_SETUP = {"config.toml": "", "AGENTS.md": "", "hooks.json": "{}\n", "rules/": "", "skills/": "", "plugins/": ""}


def _path() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def _config() -> Json:
    """The user's config.toml. If it cannot be read, Codex itself will say so."""
    try:
        return tomllib.loads((_path() / "config.toml").read_text(encoding="utf-8-sig"))
    except OSError, ValueError:
        return {}


def folder(uses_mcp: bool) -> CliFolder:
    has_mcp_login = uses_mcp and (_path() / ".credentials.json").exists()
    return CliFolder(_path(), _STATE, _LOGIN, _SETUP, renews_login=has_mcp_login or _may_have_subscription())


def _may_have_subscription() -> bool:
    if _config().get("cli_auth_credentials_store") in ("keyring", "auto"):
        return True
    with suppress(OSError):
        stored = wire.parse((_path() / "auth.json").read_text(errors="replace"))
        return bool(pick(dict, stored, "tokens"))
    return False


def environment() -> dict[str, str]:
    return {"CODEX_SQLITE_HOME": str(ensure(_path(), _DATABASES))}


def own_databases() -> list[Path]:
    """The folder that the user's settings name for the databases, which goes over the variable."""
    named = pick(str, _config(), "sqlite_home")
    return [_path() / Path(named).expanduser()] if named else []


def seed_databases() -> None:
    """Copy the user's index of conversations, once. With none, Codex would read every conversation to build one."""
    target = ensure(_path(), _DATABASES)
    for index in _path().glob("state_*.sqlite"):
        if (target / index.name).exists():
            continue
        partial = target / f"{index.name}.{os.getpid()}"
        with suppress(sqlite3.Error, OSError):
            with closing(sqlite3.connect(index)) as source, closing(sqlite3.connect(partial)) as copy:
                source.backup(copy)
            os.link(partial, target / index.name)  # unlike a rename, this never replaces one that is in use
        partial.unlink(missing_ok=True)


def cloud() -> str | None:
    """The cloud whose login pays, if one does."""
    return "aws" if pick(str, _config(), "model_provider").startswith("amazon-bedrock") else None


def variables(mcp_servers: list[str]) -> list[str]:
    """The variables that hold the keys of the user's model provider and of these MCP servers."""
    config = _config()
    users = [pick(dict, config, "model_providers", pick(str, config, "model_provider"))]
    users += [pick(dict, config, "mcp_servers", name) for name in mcp_servers]
    names = []
    for user in users:
        names += [user.get("env_key"), user.get("bearer_token_env_var"), *pick(list, user, "env_vars")]
        names += pick(dict, user, "env_http_headers").values()
    return [name for name in names if isinstance(name, str)]
