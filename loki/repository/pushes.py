"""Git settings under which no push reaches the user's remotes, while fetching from them still works."""

import re
from pathlib import Path

from loki.repository.config import Setting

# Git prints this address when the push fails, so it says why.
NOWHERE = "/dev/null/loki-lets-no-agent-or-check-push/"

_REFUSE = f"url.{NOWHERE}.pushinsteadof"
_ADDRESS_SETTING = re.compile(r"(?:remote|submodule)\..+\.(?:push)?url")
_WITH_SCHEME = re.compile(r"\w[\w+]*://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/(?P<path>.+)")
_LIKE_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[^/:]+):(?!//)/?(?P<path>.+)")


def is_address(name: str) -> bool:
    """Tell whether the setting of this name holds the address of a remote."""
    return bool(_ADDRESS_SETTING.fullmatch(name))


def absolute(address: str, root: Path) -> str:
    """Return an address that means the same from any folder."""
    is_path = ":" not in address.partition("/")[0]
    if is_path and not address.startswith(("/", "~")):
        return str((root / address).resolve())
    return address


def refusing_remotes(settings: list[Setting], root: Path) -> list[Setting]:
    """Return what refuses a push to the user's remotes from any repository. A test's own remotes are not affected."""
    spellings = []
    for name, address in settings:
        if is_address(name) and address:
            spellings += _spellings(absolute(address, root))
    return [(_REFUSE, spelling) for spelling in dict.fromkeys(spellings)]


def refusing_the_network() -> list[Setting]:
    """Return what refuses a push to any other machine. Git takes the longest prefix that matches."""
    settings = [(_REFUSE, prefix) for prefix in ("https://", "http://", "ssh://", "git://", "git@")]
    for prefix in ("http://127.0.0.1:", "http://localhost:", "git://127.0.0.1:", "git://localhost:"):
        settings.append((f"url.{prefix}.pushinsteadof", prefix))
    return settings


def without_login(address: str) -> str:
    """Return an HTTP address less the token or password in it."""
    return re.sub(r"^(https?://)[^/]*@", r"\1", address)


def _spellings(address: str) -> list[str]:
    """Return the ways in which people write the address of one repository. Each is matched as a prefix."""
    found = _WITH_SCHEME.fullmatch(address) or _LIKE_SCP.fullmatch(address)
    if not found:
        path = address.removeprefix("file://")
        return [path, f"file://{path}"]
    host = found["host"]
    path = found["path"].rstrip("/").removesuffix(".git")
    return [without_login(address), f"https://{host}/{path}", f"ssh://git@{host}/{path}", f"git@{host}:{path}"]
