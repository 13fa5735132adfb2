"""Loki turns a spec into checked commits. Python programs drive it through `Client`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from loki.client import Client
    from loki.contract.errors import LokiError

__version__ = "0.1.0"
__all__ = ["Client", "LokiError", "__version__"]

_MODULES = {"Client": "loki.client", "LokiError": "loki.contract.errors"}


def __getattr__(name: str) -> object:
    """Import a public name on its first use, so that the guard process, which needs neither, stays small."""
    if name not in _MODULES:
        raise AttributeError(f"module 'loki' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
