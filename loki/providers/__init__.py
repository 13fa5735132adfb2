"""Agent CLIs. A provider is one module that satisfies `base.Adapter`, and one line here."""

from importlib import import_module

from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.providers.base import Adapter

# In order of preference. Each names a callable that takes the settings.
REGISTRY = {
    Provider.CLAUDE: "claude.adapter:Claude",
    Provider.CODEX: "codex.adapter:Codex",
    Provider.GEMINI: "gemini.adapter:Gemini",
    Provider.CUSTOM: "acp.adapter:custom",
}

# What the CLIs read in any folder of a checkout. Where git does not track it, a worktree needs a copy.
INSTRUCTION_FILES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md", ".mcp.json")
INSTRUCTION_FOLDERS = (".claude", ".agents", ".codex", ".gemini")


def load(provider: Provider, settings: Settings) -> Adapter:
    module, name = REGISTRY[provider].split(":")
    build = getattr(import_module(f"loki.providers.{module}"), name)
    adapter: Adapter = build(settings)
    return adapter
