"""What needs one of the package's optional extras, and how to get that."""

import json
import sys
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
    raise invalid(f"`loki {extra}` needs the extra `{extra}`.", advice(extra))


def advice(extra: str) -> str:
    return f"Add it with `{command_line(*_installer(), _requirement(extra))}`."


def _installer() -> list[str]:
    """Name Loki's own Python: after pipx or `uv tool`, the `pip` on the PATH installs somewhere else."""
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    return ["uv", "pip", "install", "--python", sys.executable]


def _requirement(extra: str) -> str:
    """Name the folder, wheel or repository that Loki was installed from, if the installer has recorded one."""
    for found in distributions(name=_PACKAGE):
        origin = json.loads(found.read_text("direct_url.json") or "{}")
        if "vcs_info" in origin:
            checkout = origin["vcs_info"]
            url = origin["url"].replace("file:///", "file://localhost/")  # an older pip insists on a host here
            return f"{_PACKAGE}[{extra}] @ {checkout['vcs']}+{url}@{checkout['commit_id']}"
        if origin.get("url", "").startswith("file://"):
            path = unquote(origin["url"].removeprefix("file://"))
            return f"{path}[{extra}]"
    return f"path/to/loki[{extra}]"
