"""A home folder for one process of Gemini CLI, which mirrors the user's.

The CLI takes no settings on its command line, and it replaces files beside the user's settings at each start.
In a mirror Loki can add settings of its own, and the user's folder need not be writable.
"""

import copy
import json
import os
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import tomli_w

from loki.contract.settings import Settings
from loki.providers.folders import ensure
from loki.providers.gemini import config
from loki.providers.wire import Json, amount, pick, strings

CONVERSATIONS = ("tmp/", "history/")
MCP_LOGINS = "mcp-oauth-tokens.json"
# Plan mode ends by changing the approval mode. A sub-agent's tokens are not reported.
_DENIED_TOOLS = ["enter_plan_mode", "exit_plan_mode", "invoke_agent"]
_NOT_MIRRORED = ("settings.json", "policies", "projects.json")
_MOST_TRIES = 4  # of one request. Version 0.61 gives no sign of them, and would go on for over three minutes
_ANY_ARGUMENTS = "."  # without a pattern, the CLI would not ask about a command such as `cat`


def build(home: Path, found: config.Config, login: str, settings: Settings) -> Path:
    """Fill the empty folder `home`. Returns the folder with the policies."""
    folder = home / ".gemini"
    policies = folder / "policies"
    policies.mkdir(parents=True)
    for name in CONVERSATIONS:
        ensure(config.user_folder(), name)
    for entry in config.user_folder().glob("*"):
        if not entry.name.startswith(_NOT_MIRRORED):
            _mirror(entry, folder)
    _mirror(config.user_home() / ".agents", home)
    _mirror(config.user_home() / ".env", home)

    (folder / "settings.json").write_text(json.dumps(_settings(found, login, settings)))
    own_rules = [
        {"toolName": _DENIED_TOOLS, "decision": "deny", "priority": 999},
        # Each request for permission is an opening for a hook, a note or the budget.
        {"toolName": "*", "argsPattern": _ANY_ARGUMENTS, "decision": "ask_user", "priority": 0},
    ]
    # Of two rules with one priority the earlier holds, so Loki's come last.
    for number, policy in enumerate(_user_policies(found)):
        (policies / f"{number:04}.toml").write_text(tomli_w.dumps(policy), encoding="utf-8")
    (policies / "loki.toml").write_text(tomli_w.dumps({"rule": own_rules}))
    return policies


def _mirror(entry: Path, folder: Path) -> None:
    """Folders are linked. Files are copied, so that the CLI can renew a token in them."""
    with suppress(OSError):
        if entry.is_dir() or entry.name == MCP_LOGINS:  # a renewal voids the old token of an MCP server
            (folder / entry.name).symlink_to(entry)
        elif entry.is_file():
            shutil.copy(entry, folder)


def _settings(found: config.Config, login: str, settings: Settings) -> Json:
    mirrored = copy.deepcopy(found.user)
    # With no method in the settings, a conversation could be started but not loaded.
    _set(mirrored, "security.auth.selectedType", login)
    _set(mirrored, "model.disableLoopDetection", True)  # it ends honest polling too; Loki has its own
    _set(mirrored, "tools.allowed", [])  # these would not ask; Loki approves them when they do
    silence = amount(found.user, "tools", "shell", "inactivityTimeout") or settings.check_timeout
    _set(mirrored, "tools.shell.inactivityTimeout", silence)
    _set(mirrored, "general.sessionRetention.enabled", False)  # an agent's process is to delete no conversation
    tries = amount(found.user, "general", "maxAttempts") or _MOST_TRIES
    _set(mirrored, "general.maxAttempts", min(tries, _MOST_TRIES))
    if not settings.agents.extra_usage:
        _set(mirrored, "billing.overageStrategy", "never")
    return mirrored


def _set(settings: Json, dotted_key: str, value: object) -> None:
    *tables, key = dotted_key.split(".")
    for table in tables:
        settings[table] = pick(dict, settings, table)
        settings = settings[table]
    settings[key] = value


def _user_policies(found: config.Config) -> Iterator[Json]:
    """The user's policies, for a run in which Loki approves each request.

    What they allow must ask, so that hooks see it. What they reserve for a person is denied, as in headless mode.
    """
    for file in _policy_files(found):
        try:
            policy = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except OSError, ValueError:
            continue  # the CLI leaves such a file out too
        for rule in pick(list, policy, "rule"):
            decision = pick(str, rule, "decision")
            if decision == "ask_user":
                rule["decision"] = "deny"
            elif decision == "allow":
                rule["decision"] = "ask_user"
                if not rule.keys() & {"argsPattern", "commandPrefix", "commandRegex"}:
                    rule["argsPattern"] = _ANY_ARGUMENTS
        yield policy


def _policy_files(found: config.Config) -> list[Path]:
    named: list[str] = []
    for layer in found.layers:
        named += strings(layer, "policyPaths")
    paths = [(found.folder or Path.home()) / os.path.expanduser(name) for name in named]
    files = []
    for path in paths or [config.user_folder() / "policies"]:
        files += sorted(path.glob("*.toml")) if path.is_dir() else [path]
    return files
