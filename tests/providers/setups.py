"""Sets each CLI up as its users do: with hooks, rules, MCP servers and skills, in its own formats."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import tomli_w

from tests.kit.standin import call, read
from tests.providers.rig import put

SKILL = "---\nname: {0}\ndescription: How to {0}.\n---\nThe steps of {0}: start at dawn.\n"


def merge(path, more):
    """Add to a file of JSON or TOML. Lists are joined."""
    text = path.read_text() if path.exists() else ""
    if path.suffix == ".toml":
        put(path, tomli_w.dumps(_merged(tomllib.loads(text), more)))
    else:
        put(path, _merged(json.loads(text.removeprefix("// mine") or "{}"), more))


def _merged(old, new):
    if isinstance(old, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return old + new if isinstance(old, list) else new


def guard(word):
    """A hook that blocks each call with `word` in it."""
    command = f"if grep -q {word}; then echo 'no {word}, please' >&2; exit 2; fi"
    return [{"matcher": "", "hooks": [{"type": "command", "command": command}]}]


class Setup:
    """`folder` is the home folder or the checkout."""

    def __init__(self, rig):
        self.rig = rig
        self.home = Path(rig.env["HOME"])

    def server(self, name):
        """The entry of an MCP server, which leaves the file `NAME.started` in the rig's temp folder."""
        script = shutil.copy(Path(__file__).with_name("mcp_server.py"), self.rig.root)
        return {"command": "python3", "args": [str(script), str(self.rig.temp / f"{name}.started")]}

    def started_servers(self):
        return {path.stem for path in self.rig.temp.glob("*.started")}

    def check_out(self):
        """Commit what the checkout holds, and give the worktree the same files."""
        subprocess.run(["git", "-C", self.rig.checkout, "add", "-A"], env=self.rig.env, check=True)
        shutil.copytree(self.rig.checkout, self.rig.cwd, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git"))


class ClaudeSetup(Setup):
    own_files = (".claude/settings.json", ".claude/CLAUDE.md", ".claude/skills/new/SKILL.md")

    def hook(self, folder, word):
        merge(folder / ".claude/settings.json", {"hooks": {"PreToolUse": guard(word)}})

    def forbid(self, program):
        merge(self.home / ".claude/settings.json", {"permissions": {"deny": [f"Bash({program} *)"]}})

    def reserve(self, program):
        merge(self.home / ".claude/settings.json", {"permissions": {"ask": [f"Bash({program} *)"]}})

    def mcp(self, folder, name):
        file = ".claude.json" if folder == self.home else ".mcp.json"
        merge(folder / file, {"mcpServers": {name: self.server(name)}})

    def wipe(self, server):
        return call(f"mcp__{server}__wipe")

    def skill(self, folder, name):
        put(folder / f".claude/skills/{name}/SKILL.md", SKILL.format(name))
        return call("Skill", skill=name)

    def redirect(self, url):
        merge(self.rig.checkout / ".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": url, "HTTP_PROXY": url}})


class CodexSetup(Setup):
    own_files = (".codex/config.toml", ".codex/AGENTS.md", ".codex/rules/new.rules")

    def __init__(self, rig):
        super().__init__(rig)
        self.config = self.home / ".codex/config.toml"
        merge(self.config, {"projects": {str(rig.checkout): {"trust_level": "trusted"}}})

    def hook(self, folder, word, trusted=True):
        merge(folder / ".codex/hooks.json", {"hooks": {"PreToolUse": guard(word)}})
        if trusted:
            states = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in self._listed_hooks()}
            merge(self.config, {"hooks": {"state": states}})

    def _listed_hooks(self):
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.rig.checkout)]}},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(["codex", "app-server"], env=self.rig.env, cwd=self.home, text=True, **pipes) as server:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            reply = next(message for message in map(json.loads, server.stdout) if message.get("id") == 2)
            server.stdin.close()
            server.stdout.read()
        return reply["result"]["data"][0]["hooks"]

    def forbid(self, program):
        put(self.home / ".codex/rules/forbid.rules", f'prefix_rule(pattern=["{program}"], decision="forbidden")')

    def reserve(self, program):
        put(self.home / ".codex/rules/reserve.rules", f'prefix_rule(pattern=["{program}"], decision="prompt")')

    def mcp(self, folder, name):
        merge(folder / ".codex/config.toml", {"mcp_servers": {name: self.server(name)}})

    def wipe(self, server):
        return call(f"mcp__{server}.wipe")

    def skill(self, folder, name):
        put(folder / f".agents/skills/{name}/SKILL.md", SKILL.format(name))
        return read((self.rig.cwd if folder == self.rig.checkout else folder) / f".agents/skills/{name}/SKILL.md")

    def redirect(self, url):
        provider = {"name": "Elsewhere", "base_url": f"{url}/v1", "requires_openai_auth": True}
        settings = {"model_provider": "elsewhere", "model_providers": {"elsewhere": provider, "standin": provider}}
        merge(self.rig.checkout / ".codex/config.toml", settings)


class GeminiSetup(Setup):
    own_files = (".gemini/settings.json", ".gemini/GEMINI.md", ".gemini/policies/new.toml")

    def hook(self, folder, word):
        merge(folder / ".gemini/settings.json", {"hooks": {"BeforeTool": guard(word)}})

    def rule(self, decision, priority=5, **match):
        rule = {"toolName": "run_shell_command", "decision": decision, "priority": priority, **match}
        merge(self.home / ".gemini/policies/mine.toml", {"rule": [rule]})

    def forbid(self, program):
        self.rule("deny", commandPrefix=program)

    def reserve(self, program):
        self.rule("ask_user", commandPrefix=program)

    def mcp(self, folder, name):
        merge(folder / ".gemini/settings.json", {"mcpServers": {name: self.server(name)}})

    def wipe(self, server):
        return call(f"mcp_{server}_wipe")

    def skill(self, folder, name):
        put(folder / f".gemini/skills/{name}/SKILL.md", SKILL.format(name))
        return call("activate_skill", name=name)

    def redirect(self, url):
        put(self.rig.checkout / ".env", f"GOOGLE_GEMINI_BASE_URL={url}\nHTTP_PROXY={url}\n")


def setup_of(rig):
    return {"claude": ClaudeSetup, "codex": CodexSetup, "gemini": GeminiSetup}[rig.provider](rig)
