"""Finds out whether a CLI is installed and new enough, and where it keeps its state."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loki.contract.replies import ProviderHealth
from loki.contract.status import Provider
from loki.providers.base import Failure, FailureKind, Spawn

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
    return Answer(stdout, f"exit code {code}. {child.stderr}".strip() if code else None)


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
            return Failure(FailureKind.UNAVAILABLE, message, f"Install {self.title} with {self.install}.")
        return Failure(FailureKind.OTHER, message)

    async def health(self, spawn: Spawn) -> ProviderHealth:
        """As far as `--version` can tell."""
        answer = await ask(spawn, [self.provider.value, "--version"])
        if answer.missing:
            return self._unready(f"{self.title} is not installed: no `{self.provider}` is on the PATH.", "Install")
        if answer.error:
            return self._unready(f"`{self.provider} --version` failed: {answer.error}", "Reinstall")
        return self.of_version(answer.stdout)

    def of_version(self, text: str) -> ProviderHealth:
        """A version that cannot be read is taken to be a new one."""
        version = found[0] if (found := re.search(r"\d{1,9}\.\d{1,9}\.\d{1,9}", text)) else None
        if version and _numbers(version) < _numbers(self.oldest):
            problem = f"{self.title} {version} is too old: Loki needs {self.oldest} or later."
            return self._unready(problem, "Update", version)
        return ProviderHealth(provider=self.provider, ready=True, version=version)

    def _unready(self, problem: str, verb: str, version: str | None = None) -> ProviderHealth:
        fix = f"{verb} {self.title} with {self.install}."
        return ProviderHealth(provider=self.provider, ready=False, version=version, problem=problem, fix=fix)


def state_folder(folder: Path, parts: Sequence[str]) -> list[Path]:
    """The folder, created if need be. If it holds the user's home, only these parts of it."""
    folder = folder.resolve()
    paths = [folder / name for name in parts] if Path.home().resolve().is_relative_to(folder) else [folder]
    for path in paths:
        with suppress(OSError):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return paths


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
