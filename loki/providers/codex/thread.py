"""Opens a Codex thread for a turn, with the settings that unattended work needs."""

from dataclasses import dataclass, replace

from loki.contract.settings import Settings
from loki.providers.base import Failed, FailureKind, Turn
from loki.providers.codex import setup
from loki.providers.rpc import Connection, Refused
from loki.providers.wire import Json, pick
from loki.sandbox.owner import MARKER

_CONFIG = {
    "agents.enabled": False,  # sub-agents would spend tokens on threads of their own
    "allow_login_shell": False,  # a profile would replace the worktree's PATH
    "features.instant_interrupt": False,  # a note would cut a reply short, whose tokens are then never reported
    "features.skill_mcp_dependency_install": False,  # it writes to config.toml
    "features.unbounded_connection_retries": False,
}
_NO_OWN_SANDBOX = setup.forbidden(
    "forbids full access, and Codex's own sandbox cannot start here",
    "Pass `--no-sandbox`, so that Codex's sandbox is the only one, or use another provider.",
)


@dataclass(frozen=True)
class Thread:
    id: str
    model: str


async def open_thread(server: Connection, turn: Turn, settings: Settings, resumed_id: str) -> Thread:
    """Start a thread, or resume the one with `resumed_id`."""
    policy = await setup.Policy.read(server)
    # The fence takes the place of Codex's own sandbox, unless a company demands that.
    if policy.sandbox != "danger-full-access" and not await _own_sandbox_works(server):
        raise Failed(_NO_OWN_SANDBOX)
    params: Json = {
        "sandbox": policy.sandbox,
        "approvalPolicy": policy.approval,
        "model": turn.model,
        "config": await _config(server, turn, settings, policy.sandbox),
    }
    if turn.shared:
        params["developerInstructions"] = await _with_users_instructions(server, turn)
    if resumed_id:
        try:
            resume = {"threadId": resumed_id, "excludeTurns": True, "cwd": str(turn.cwd)}
            opened = await server.call("thread/resume", params | resume)
        except Refused as refused:
            raise Failed(replace(refused.failure, kind=FailureKind.CONTEXT)) from None
    else:
        # The process runs in the worktree. Given as `cwd`, that would be marked as trusted in the user's config.toml.
        opened = await server.call("thread/start", params)
    # Where a requirement forbids what was asked for, Codex only warns and falls back.
    if pick(str, opened, "sandbox", "type") == "readOnly":
        raise Failed(setup.forbidden("lets Codex write no files"))
    return Thread(resumed_id or pick(str, opened, "thread", "id"), pick(str, opened, "model"))


async def _with_users_instructions(server: Connection, turn: Turn) -> str:
    """Developer instructions come before all that differs between worktrees. Ours would replace the user's."""
    read = await server.call("config/read", {"cwd": str(turn.checkout or turn.cwd)})
    return "\n\n".join(filter(None, [pick(str, read, "config", "developer_instructions"), turn.shared]))


async def _own_sandbox_works(server: Connection) -> bool:
    """Where the sandbox does not work, every command fails, and yet the turn completes."""
    ran = await server.call_if_known("command/exec", {"command": ["true"], "sandboxPolicy": {"type": "readOnly"}})
    return ran.get("exitCode") == 0


async def _config(server: Connection, turn: Turn, settings: Settings, sandbox: str) -> Json:
    config: Json = {**_CONFIG, f"shell_environment_policy.set.{MARKER}": server.child.marker}
    trusted = await setup.is_trusted(server, turn.checkout)
    if turn.checkout and trusted:
        config |= await setup.trust_config(server, turn.checkout, turn.cwd)
    servers = await setup.mcp_servers(server, turn.cwd, trusted)
    config |= servers.config(settings.agents.mcp)
    if sandbox == "workspace-write":
        config["sandbox_workspace_write.network_access"] = True  # a test's own server needs it too
    return config
