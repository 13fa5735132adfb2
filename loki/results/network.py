"""Reads from a command's output which host or service it could not reach."""

import re

_NO_ROUTE = re.compile(
    r"Could not (?:resolve|reach) host|Unknown ?host|dial tcp: lookup|dns error|Failed to resolve '"
    r"|failure in name resolution|Name or service not known|nodename nor servname|Network is unreachable"
    r"|CONNECT tunnel failed|Could not transfer artifact|Unable to load the service index"
    r"|\b(?:ENOTFOUND|EAI_AGAIN)\b",
    re.I,
)
_HOST = re.compile(
    r"(?:https?://(?:[^\s/@]+@)?|(?:host|HostException|lookup|ENOTFOUND|EAI_AGAIN|resolve)[:=]? ?'?)"
    r"([a-z\d][\w-]*(?:\.[\w-]+)+)"
)
_REFUSED = re.compile(r"Connection refused|ECONNREFUSED|Cannot connect to the Docker daemon", re.I)
_ADDRESS = re.compile(r"(localhost|\d+(?:\.\d+){3}|::1)[\]'\"]?(?::|,? (?:port[ =])?)(\d{2,5})\b")


def out_of_reach(output: str) -> str | None:
    """The host that could not be found or reached: the one on the line that says so, or else the last above it."""
    lines = output.splitlines()
    troubled = [number for number, line in enumerate(lines) if _NO_ROUTE.search(line)]
    if not troubled:
        return None
    for number in (*troubled, *reversed(range(troubled[0]))):
        if host := _HOST.search(lines[number]):
            return host[1]
    return "the network"


def refusing_service(output: str) -> str | None:
    """Words for the service that has refused a connection, if one has."""
    lines = list(filter(_REFUSED.search, output.splitlines()))
    if not lines:
        return None
    if address := _ADDRESS.search("\n".join(lines)):
        return f"a service at {address[1]}:{address[2]}"
    return "a Docker daemon" if "Docker daemon" in lines[0] else "a service"
