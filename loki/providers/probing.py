"""Finds out whether a CLI is installed and new enough."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from loki.contract.replies import ProviderHealth
from loki.contract.status import Provider
from loki.contract.text import one_line
from loki.providers.base import Failure, Spawn, Trouble

_PATIENCE = 30.0


@dataclass(frozen=True)
class Answer:
    stdout: str = ""
    error: str | None = None
    """What went wrong, unless it exited with 0."""
    missing: bool = False


async def ask(spawn: Spawn, argv: Sequence[str]) -> Answer:
    """Run a short command that takes no input."""
    try:
        child = await spawn(argv)
    except OSError as error:
        return Answer(error=str(error), missing=isinstance(error, FileNotFoundError))
    child.close_stdin()
    try:
        async with asyncio.timeout(_PATIENCE):
            stdout = "\n".join([line async for line in child.lines()])
    except TimeoutError:
        await child.end()
        return Answer(error=f"no answer in {_PATIENCE:g} seconds")
    code = await child.finish()
    return Answer(stdout, f"exit code {code}. {one_line(child.stderr)}".strip() if code else None)


@dataclass(frozen=True)
class Program:
    provider: Provider
    title: str
    package: str
    oldest: str

    @property
    def install(self) -> str:
        return f"`npm install -g {self.package}@latest`"

    def unstartable(self, error: OSError) -> Failure:
        message = f"{self.title} could not be started: {error}"
        if isinstance(error, FileNotFoundError) and error.filename == self.provider:
            return Failure(Trouble.UNAVAILABLE, message, f"Install it with {self.install}.")
        return Failure(Trouble.OTHER, message)

    async def health(self, spawn: Spawn) -> ProviderHealth:
        """As far as `--version` can tell. A version that cannot be read is taken to be a new one."""
        answer = await ask(spawn, [self.provider.value, "--version"])
        version = found[0] if (found := re.search(r"\d{1,9}\.\d{1,9}\.\d{1,9}", answer.stdout)) else None
        if answer.missing:
            problem, verb = f"{self.title} is not installed: no `{self.provider}` is on the PATH.", "Install"
        elif answer.error:
            problem, verb = f"`{self.provider} --version` failed: {answer.error}", "Reinstall"
        elif version and _numbers(version) < _numbers(self.oldest):
            problem, verb = f"{self.title} {version} is too old: Loki needs {self.oldest} or later.", "Update"
        else:
            return ProviderHealth(provider=self.provider, ready=True, version=version)
        fix = f"{verb} it with {self.install}."
        return ProviderHealth(provider=self.provider, ready=False, version=version, problem=problem, fix=fix)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
