"""What the user, the repository and the company have set up for Codex, as the app server tells it."""

from dataclasses import dataclass, field
from pathlib import Path

from loki.providers.base import Failed, Failure, FailureKind
from loki.providers.rpc import Connection
from loki.providers.wire import Json, pick, strings

APPS = "codex_apps"
"""The MCP server through which Codex reaches the apps of a ChatGPT account."""

_ASK_ADMIN = "Use another provider, or ask whoever manages Codex's requirements.toml."


@dataclass
class McpServers:
    configured: set[str] = field(default_factory=set)
    by_plugin: dict[str, list[str]] = field(default_factory=dict)

    @property
    def names(self) -> set[str]:
        return self.configured.union(*self.by_plugin.values())

    def config(self, allowed: list[str]) -> Json:
        """The settings that switch off all but the allowed ones."""
        config: Json = {"mcp_servers": _switched_off(sorted(self.configured), allowed)}
        for plugin, names in self.by_plugin.items():
            config.setdefault("plugins", {})[plugin] = {"mcp_servers": _switched_off(names, allowed)}
        if APPS not in allowed:
            config["features.apps"] = False
        return config


def _switched_off(names: list[str], allowed: list[str]) -> Json:
    return {name: {"enabled": False} for name in names if name not in allowed}


async def is_trusted(server: Connection, checkout: Path | None) -> bool:
    """Whether Codex reads the repository's own settings, hooks and rules in the checkout."""
    if checkout is None:
        return False
    layers = await _project_layers(server, checkout)
    return any(not layer.get("disabledReason") for layer in layers)


async def mcp_servers(server: Connection, folder: Path, trusted: bool) -> McpServers:
    """The servers that Codex would start in `folder`. Asking starts none of them."""
    read = await server.call("config/read", {"cwd": str(folder)})
    configs = [pick(dict, read, "config")]
    if trusted:
        configs += [pick(dict, layer, "config") for layer in await _project_layers(server, folder)]
    found = McpServers()
    for config in configs:
        for name, entry in pick(dict, config, "mcp_servers").items():
            if isinstance(entry, dict) and entry.get("enabled") is not False:
                found.configured.add(name)

    installed = await server.call_if_known("plugin/installed", {"cwds": [str(folder)]})
    for marketplace in pick(list, installed, "marketplaces"):
        for plugin in pick(list, marketplace, "plugins"):
            if pick(bool, plugin, "enabled"):
                found.by_plugin[pick(str, plugin, "id")] = await _plugin_servers(server, marketplace, plugin)
    return found


async def _plugin_servers(server: Connection, marketplace: Json, plugin: Json) -> list[str]:
    if path := pick(str, marketplace, "path"):
        which = {"marketplacePath": path, "pluginName": plugin.get("name")}
    else:
        name = plugin.get("remotePluginId") or plugin.get("name")
        which = {"remoteMarketplaceName": marketplace.get("name"), "pluginName": name}
    return strings(await server.call_if_known("plugin/read", which), "plugin", "mcpServers")


async def _project_layers(server: Connection, folder: Path) -> list[Json]:
    read = await server.call("config/read", {"cwd": str(folder), "includeLayers": True})
    return [layer for layer in pick(list, read, "layers") if pick(str, layer, "name", "type") == "project"]


async def _listed(server: Connection, kind: str, folder: Path) -> list[Json]:
    """The `hooks` or `skills` that Codex finds in a folder."""
    found = []
    for entry in pick(list, await server.call_if_known(f"{kind}/list", {"cwds": [str(folder)]}), "data"):
        found += [each for each in pick(list, entry, kind) if isinstance(each, dict)]
    return found


async def skill_names(server: Connection, folder: Path) -> list[str]:
    return [pick(str, skill, "name") for skill in await _listed(server, "skills", folder)]


async def untrusted_hooks(server: Connection, checkout: Path) -> int:
    """How many hooks Codex will not run until the user has reviewed them."""
    hooks = await _listed(server, "hooks", checkout)
    return sum(hook.get("trustStatus") in ("untrusted", "modified") for hook in hooks)


async def trust_config(server: Connection, checkout: Path, worktree: Path) -> Json:
    """The settings that trust a worktree, and in it the very hooks that the user has trusted in the checkout."""
    state = {}
    for hook in await _listed(server, "hooks", checkout):
        key = pick(str, hook, "key")
        if hook.get("source") == "project" and hook.get("trustStatus") == "trusted":
            moved = str(worktree.resolve()) + key.removeprefix(str(checkout.resolve()))
            state[moved] = {"trusted_hash": hook.get("currentHash"), "enabled": hook.get("enabled") is not False}
    return {"projects": {str(worktree.resolve()): {"trust_level": "trusted"}}, "hooks": {"state": state}}


@dataclass(frozen=True)
class Policy:
    """How an agent may run under the company's `requirements.toml`, or with none."""

    sandbox: str
    approval: str

    @classmethod
    async def read(cls, server: Connection) -> Policy:
        """Raises `Failed` if the requirements leave no way to work unattended."""
        required = pick(dict, await server.call_if_known("configRequirements/read", None), "requirements")
        sandbox = _first_allowed(["danger-full-access", "workspace-write"], required.get("allowedSandboxModes"))
        if not sandbox:
            raise Failed(forbidden("lets Codex write no files (`allowed_sandbox_modes`)"))
        # In its own sandbox Codex asks before an MCP tool runs, and under `never` it would cancel the call.
        approvals = ["on-request", "never"] if sandbox == "workspace-write" else ["never", "on-request"]
        approval = _first_allowed(approvals, required.get("allowedApprovalPolicies"))
        if not approval:
            raise Failed(forbidden("wants a person to approve each command (`allowed_approval_policies`)"))
        return cls(sandbox, approval)


def forbidden(what: str, fix: str = _ASK_ADMIN) -> Failure:
    return Failure(FailureKind.UNAVAILABLE, f"Your company's policy in Codex's requirements.toml {what}.", fix)


def _first_allowed(wanted: list[str], allowed: object) -> str | None:
    if not isinstance(allowed, list):
        return wanted[0]
    return next((each for each in wanted if each in allowed), None)
