"""Commands that need one of the package's optional extras."""

import json
from importlib.metadata import distributions
from importlib.util import find_spec
from urllib.parse import unquote

from loki.contract.errors import invalid
from loki.contract.text import command_line

_PACKAGE = "loki-orchestrator"


def require(extra: str, *modules: str) -> None:
    """Refuse the command that is named like `extra`, and say how to install it, if one of its modules is missing."""
    if all(find_spec(module) for module in modules):
        return
    install = command_line("pip", "install", _requirement(extra))
    raise invalid(f"`loki {extra}` needs the extra `{extra}`.", f"Add it with `{install}`.")


def _requirement(extra: str) -> str:
    """Name the folder, wheel or repository that Loki was installed from, if the installer has recorded one."""
    for found in distributions(name=_PACKAGE):
        origin = json.loads(found.read_text("direct_url.json") or "{}")
        if "vcs_info" in origin:
            checkout = origin["vcs_info"]
            return f"{_PACKAGE}[{extra}] @ {checkout['vcs']}+{origin['url']}@{checkout['commit_id']}"
        if origin.get("url", "").startswith("file://"):
            path = unquote(origin["url"].removeprefix("file://"))
            return f"{path}[{extra}]"
    return f"path/to/loki[{extra}]"
