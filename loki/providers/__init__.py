"""Agent CLIs. A provider is one file that satisfies `base.Adapter`, and one line here."""

from importlib import import_module

from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.providers.base import Adapter

# In order of preference. Each names a callable that takes the settings.
REGISTRY = {
    Provider.CLAUDE: "claude:Claude",
    Provider.CODEX: "codex:Codex",
    Provider.GEMINI: "gemini:Gemini",
    Provider.CUSTOM: "acp:custom",
}


def load(provider: Provider, settings: Settings) -> Adapter:
    module, name = REGISTRY[provider].split(":")
    adapter: Adapter = getattr(import_module(f"loki.providers.{module}"), name)(settings)
    return adapter
