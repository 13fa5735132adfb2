"""Any command that takes a prompt on stdin. It keeps no conversation, so a note waits for its next turn."""

import shutil
from collections import deque
from pathlib import Path
from typing import ClassVar

from loki.contract.replies import ProviderHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.providers.base import Failure, FailureKind, Listener, LoginNeeds, Result, Spawn, Turn
from loki.sandbox.child import Child
from loki.sandbox.spawning import missing_program

_KEPT_CHARS = 6_000_000  # room for the largest plan
_LINE_OVERHEAD = 64  # what a line takes in memory besides its text
_NOT_RUNNABLE = (126, 127)
_LAST_OWN_CODE = 123  # `timeout` exits with 124, and a shell reports a signal as 128 and more
_FIX = "Set `[custom] command` in your config.toml to a program that exists."


class Command:
    reports_cost: ClassVar[bool] = False
    reports_tokens: ClassVar[bool] = False
    caches_shared_text: ClassVar[bool] = False

    def __init__(self, settings: Settings) -> None:
        self._command = settings.custom.command or []
        if isinstance(self._command, str):
            self.argv = ["/bin/sh", "-c", self._command]
        else:
            self.argv = self._command

    def state_paths(self) -> list[Path]:
        return []

    def protected_paths(self) -> list[Path]:
        return []

    def login_needs(self, checkout: Path | None = None) -> LoginNeeds:
        return LoginNeeds()

    async def probe(self, spawn: Spawn, checkout: Path | None = None) -> ProviderHealth:
        if not self._command:
            return _unready("No custom command is configured.")
        if program := self._missing():
            return _unready(f"The custom command `{program}` was not found.")
        return ProviderHealth(provider=Provider.CUSTOM, ready=True, login="your agent's own login")

    def _missing(self) -> str | None:
        if isinstance(self._command, str):
            return missing_program(self._command)
        return None if shutil.which(self._command[0]) else self._command[0]

    async def run(self, turn: Turn) -> Result:
        try:
            child = await turn.spawn(self.argv, _wishes(turn))
        except OSError as error:
            message = f"The custom command could not be started: {error}"
            return Result(failure=Failure(FailureKind.UNAVAILABLE, message, _FIX))
        return await self.converse(turn, child)

    async def converse(self, turn: Turn, child: Child) -> Result:
        child.send(turn.whole_prompt)
        child.close_stdin()
        turn.listener.accepted()
        text = await _end_of_output(child, turn.listener)
        code = await child.finish()
        turn.listener.output(child.stderr)
        if code == 0:
            return Result(text)
        message = f"The command exited with code {code}. {child.stderr}".strip()
        if code in _NOT_RUNNABLE and not text:
            return Result(failure=Failure(FailureKind.UNAVAILABLE, message, _FIX))
        return Result(text, Failure(FailureKind.OTHER, message, ran_to_end=0 < code <= _LAST_OWN_CODE))


def _wishes(turn: Turn) -> dict[str, str]:
    named = {"LOKI_MODEL": turn.model, "LOKI_EFFORT": turn.effort}
    return {name: value for name, value in named.items() if value}


async def _end_of_output(child: Child, listener: Listener) -> str:
    """Pass on each line that the child prints, and return as many of the last ones as are kept."""
    kept: deque[str] = deque()
    size = 0
    async for line in child.lines(_KEPT_CHARS):
        listener.activity(line)
        kept.append(line)
        size += len(line) + _LINE_OVERHEAD
        while size > _KEPT_CHARS and len(kept) > 1:
            size -= len(kept.popleft()) + _LINE_OVERHEAD
    return "\n".join(kept).strip()


def _unready(problem: str) -> ProviderHealth:
    return ProviderHealth(provider=Provider.CUSTOM, ready=False, problem=problem, fix=_FIX)
