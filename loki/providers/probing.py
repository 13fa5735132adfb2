"""Finds out whether a CLI is installed and works, and words what the user should know about it."""

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from loki.contract.replies import ProviderHealth
from loki.contract.status import Provider
from loki.providers.base import Failure, FailureKind, Spawn

_PATIENCE = 30.0
_VERSION = re.compile(r"\d{1,9}\.\d{1,9}\.\d{1,9}")


@dataclass(frozen=True)
class Answer:
    """What came of a short command."""

    stdout: str = ""
    stderr: str = ""
    code: int | None = None
    error: str | None = None
    """What went wrong, unless it exited with 0."""
    missing: bool = False


async def ask(
    spawn: Spawn,
    argv: Sequence[str],
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    patience: float = _PATIENCE,
) -> Answer:
    """Run a short command to its end."""
    try:
        child = await spawn(argv, env)
    except OSError as error:
        return Answer(error=str(error), missing=isinstance(error, FileNotFoundError))
    if stdin:
        child.send(stdin)
    child.close_stdin()
    try:
        async with asyncio.timeout(patience):
            stdout = "\n".join([line async for line in child.lines()])
    except TimeoutError:
        await child.end()
        return Answer(error=f"no answer in {patience:g} seconds")
    code = await child.finish()
    problem = f"exit code {code}. {child.stderr}".strip() if code else None
    return Answer(stdout, child.stderr, code, problem)


def in_folder(folder: Path | None, argv: Sequence[str]) -> list[str]:
    """The command that runs `argv` in `folder`, wherever it is spawned."""
    if folder is None:
        return list(argv)
    return ["/bin/sh", "-c", 'cd "$0" && exec "$@"', str(folder), *argv]


@dataclass(frozen=True)
class Program:
    provider: Provider
    title: str
    package: str
    oldest_tested: str

    def unstartable(self, error: OSError) -> Failure:
        message = f"{self.title} could not be started: {error}"
        if isinstance(error, FileNotFoundError) and error.filename == self.provider:
            return Failure(FailureKind.UNAVAILABLE, message, self._advice("Install"))
        return Failure(FailureKind.OTHER, message)

    async def health(self, spawn: Spawn) -> ProviderHealth:
        """Whether the program is there, as far as `--version` can tell."""
        answer = await ask(spawn, [self.provider.value, "--version"])
        health = ProviderHealth(provider=self.provider, ready=not answer.error)
        if answer.missing:
            health.problem = f"{self.title} is not installed: no `{self.provider}` is on the PATH."
            health.fix = self._advice("Install")
        elif answer.error:
            health.problem = f"`{self.provider} --version` failed: {answer.error}"
            health.fix = self._advice("Reinstall")
        elif found := _VERSION.search(answer.stdout):
            health.version = found[0]
        return health

    def judge(self, health: ProviderHealth, failure: Failure | None) -> ProviderHealth:
        """Complete `health` with how a trial of the CLI went. Its age alone is never a reason to refuse it."""
        is_old = self._is_older_than_tested(health.version)
        if failure is None:
            if is_old:
                health.notices.append(
                    f"{self.title} {health.version} is older than {self.oldest_tested}, the oldest that Loki is "
                    f"tested with. If it fails, {self._advice('update')}"
                )
            return health
        health.ready = False
        health.login = None
        health.problem = failure.message
        health.fix = failure.fix or f"Run `{self.provider}` by hand to see why."
        if is_old and not failure.fix:
            health.problem = f"{self.title} {health.version} is too old to work with Loki: {failure.message}"
            health.fix = self._advice("Update")
        return health

    def mcp_notices(self, known: Iterable[str], allowed: Iterable[str]) -> list[str]:
        """The line that names the MCP servers that are left off, if there are any."""
        left_off = sorted(set(known) - set(allowed))
        if not left_off:
            return []
        return [
            f"{self.title} runs without these MCP servers: {', '.join(left_off)}. "
            "To use one, name it in `[agents] mcp` in your config.toml."
        ]

    def _advice(self, verb: str) -> str:
        return f"{verb} {self.title} with `npm install -g {self.package}@latest`."

    def _is_older_than_tested(self, version: str | None) -> bool:
        """A version that cannot be read is taken to be a new one."""
        found = _VERSION.search(version or "")
        return found is not None and _numbers(found[0]) < _numbers(self.oldest_tested)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
