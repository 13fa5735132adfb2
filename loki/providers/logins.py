"""Where a login may be sent, and what the logins of the clouds need."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from loki.providers.base import LoginNeeds, Spawn
from loki.providers.probing import ask

# The variables that decide where a CLI sends its requests, or who can read them on the way.
_ADDRESS = re.compile(
    r"(ANTHROPIC|_?CLAUDE|GEMINI|GOOGLE_GEMINI|GOOGLE_VERTEX|CODE_ASSIST)_\w*(URL|ENDPOINT|HOST|RESOURCE|SOCKET)"
    r"|AWS_ENDPOINT_URL_BEDROCK\w*|(HTTPS?|ALL)_PROXY|NODE_EXTRA_CA_CERTS|NODE_TLS_REJECT_UNAUTHORIZED",
    re.IGNORECASE,
)


def is_address(variable: str) -> bool:
    return _ADDRESS.fullmatch(variable) is not None


def pinned_addresses(offered: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """For each address that a repository offers in place of the user's own, the user's. Empty means the default."""
    changed = [name for name, value in offered.items() if is_address(name) and value != own.get(name, "")]
    return {name: own.get(name, "") for name in changed}


def address_notices(title: str, pinned: Iterable[str]) -> list[str]:
    names = ", ".join(sorted(pinned))
    if not names:
        return []
    return [
        f"{title} runs without the repository's {names}, which would send your login to another address. "
        "If you want that, set it in your own environment."
    ]


async def is_users_own(spawn: Spawn, file: Path, checkout: Path) -> bool:
    """Whether a file is the user's rather than the repository's, which it is unless git tracks it."""
    if not file.is_relative_to(checkout):
        return True
    listed = await ask(spawn, ["git", "-C", str(checkout), "ls-files", "--", str(file.relative_to(checkout))])
    return not listed.error and not listed.stdout


def needs(variables: Iterable[str], cloud: str | None, env: Mapping[str, str]) -> LoginNeeds:
    """A CLI's own variables, and what the SDK of its cloud looks for: `aws`, `google` or `azure`."""
    home = Path.home()
    if cloud == "aws":
        return LoginNeeds((*variables, "AWS_*"), (home / ".aws",))
    if cloud == "azure":
        return LoginNeeds((*variables, "AZURE_*"), (home / ".azure",))
    if cloud == "google":
        folders = [Path(env.get("CLOUDSDK_CONFIG") or home / ".config/gcloud")]
        if key_file := env.get("GOOGLE_APPLICATION_CREDENTIALS"):
            folders.append(Path(key_file))
        return LoginNeeds((*variables, "GOOGLE_*", "GCLOUD_*", "CLOUDSDK_*"), tuple(folders))
    return LoginNeeds(tuple(variables))


def aws_caches() -> list[Path]:
    """Where the AWS SDK keeps the tokens that it renews."""
    caches = [Path.home() / ".aws" / name / "cache" for name in ("sso", "cli", "login")]
    return [cache for cache in caches if cache.is_dir()]
