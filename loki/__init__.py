"""Loki turns a spec into checked commits. `Client` is the door for Python programs."""

TYPE_CHECKING = False  # importing `typing` would hold up the start of a supervisor
if TYPE_CHECKING:
    from loki.client import Client
    from loki.contract.errors import LokiError

__version__ = "0.1.0"
__all__ = ["Client", "LokiError", "__version__"]


def __getattr__(name: str) -> object:
    """Import on first use, so that the guard process and Tab completion stay small."""
    from importlib import import_module

    homes = {"Client": "loki.client", "LokiError": "loki.contract.errors"}
    if name not in homes:
        raise AttributeError(name)
    return getattr(import_module(homes[name]), name)
