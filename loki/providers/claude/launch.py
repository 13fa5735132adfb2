"""The arguments, variables and settings with which Claude Code is started for one turn."""

import json
import os
import re
from pathlib import Path

from loki.contract.settings import Settings
from loki.providers.base import Turn
from loki.providers.claude import config
from loki.providers.wire import Json

_ALLOWED = ["Read", "Grep", "Glob", "Skill", "Bash", "WebFetch", "WebSearch"]
_EDITING = ["Edit", "Write", "NotebookEdit"]  # as allowed tools, these could write outside the worktree unasked
_LONGEST_COMMAND = 600  # seconds: the most that the CLI allows by itself
_BUNDLED_SKILLS = "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS"
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_-]+")


def environment(turn: Turn, settings: Settings) -> dict[str, str]:
    timeout = str(round(max(settings.check_timeout, _LONGEST_COMMAND) * 1000))
    env = {
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # or an agent may end its turn to wait for one
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # what one task learns is no business of the user's later sessions
        "CLAUDE_CODE_TMPDIR": str(turn.temp),
        "DISABLE_AUTOUPDATER": "1",
    }
    for name in ("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS"):  # an agent must be able to run the checks
        env[name] = os.environ.get(name) or timeout
    # The list of the CLI's own skills, such as those for key bindings, is never cached. The user's skills stay.
    env[_BUNDLED_SKILLS] = os.environ.get(_BUNDLED_SKILLS) or "1"
    if turn.effort:
        env["CLAUDE_CODE_EFFORT_LEVEL"] = turn.effort  # the user's own value would go over `--effort`
    if not any(name.startswith("claude.ai ") for name in settings.agents.mcp):
        env["ENABLE_CLAUDEAI_MCP_SERVERS"] = "false"  # the connectors of the account, which no file lists
    return env


def overrides(project: config.Project, settings: Settings) -> Json:
    """The settings that go over the user's and the repository's. Only a company's go over these."""
    allowed = settings.agents.mcp
    denied = sorted(set(project.mcp_servers) - set(allowed))
    overriding: Json = {
        "env": project.pinned,
        # Other settings can add to the allowed servers, or have the list ignored. A denial always holds.
        "deniedMcpServers": [{"serverName": name} for name in denied],
        "enabledMcpjsonServers": allowed,
    }
    if all(_PLAIN_NAME.fullmatch(name) for name in allowed):  # this list takes no other names
        overriding["allowedMcpServers"] = [{"serverName": name} for name in allowed]
    if settings.sandbox.enabled:
        overriding["sandbox"] = {"enabled": False}  # it needs mounts, which the fence forbids
    return overriding


def file_options(turn: Turn, project: config.Project, overriding: Json, allowed: list[str], folder: Path) -> list[str]:
    """Write into `folder` what may hold secrets or be too long for an argument, and return the options for it."""
    contents = {"--settings": json.dumps(overriding)}
    servers = {name: server for name, server in project.checkout_servers.items() if name in allowed}
    if servers:
        contents["--mcp-config"] = json.dumps({"mcpServers": servers})
    # The system prompt ends in a cache breakpoint, and all that differs between worktrees comes after it.
    instructions = config.instructions_above(turn.checkout, turn.cwd) if turn.checkout else ""
    contents["--append-system-prompt-file"] = "\n\n".join(filter(None, [instructions, turn.shared]))
    options = []
    for option, content in contents.items():
        if content:
            file = folder / option.removeprefix("--")
            file.write_text(content, encoding="utf-8")
            options += [option, str(file)]
    return options


def command(turn: Turn) -> list[str]:
    argv = ["claude", "-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"]
    # Partial messages are the only sign of life during a long reply, and carry its final token count.
    argv += ["--include-partial-messages", "--include-hook-events", "--add-dir", str(turn.temp)]
    argv += ["--permission-mode", "acceptEdits", "--permission-prompt-tool", "stdio"]
    argv += ["--tools", ",".join(_ALLOWED + _EDITING), "--allowedTools", ",".join(_ALLOWED)]
    if turn.conversation:
        argv += ["--resume", turn.conversation]
    if turn.model:
        argv += ["--model", turn.model]
    if turn.budget is not None:
        argv += ["--max-budget-usd", f"{max(turn.budget, 1e-6):.6f}"]
    if turn.schema is not None:
        schema = dict(turn.schema)
        schema.pop("$schema", None)  # the CLI refuses one that names draft 2020-12
        argv += ["--json-schema", json.dumps(schema)]
    return argv
