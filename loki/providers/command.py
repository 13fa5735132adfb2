"""Any command that takes a prompt on stdin. It keeps no conversation, so a note waits for its next turn."""

import shutil
from collections import deque
from pathlib import Path
from typing import ClassVar

from loki.contract.replies import ProviderHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.providers.base import Failure, FailureKind, Result, Spawn, Turn
from loki.sandbox.child import Child, missing_program

_KEPT_CHARS = 6_000_000  # room for the largest plan
_NOT_RUNNABLE = (126, 127)
_FIX = "Set `[custom] command` in your config.toml to a program that exists."


class Command:
    reports_cost: ClassVar[bool] = False
    reports_tokens: ClassVar[bool] = False

    def __init__(self, settings: Settings) -> None:
        self._command = settings.custom.command or []
        self.argv = ["/bin/sh", "-c", self._command] if isinstance(self._command, str) else self._command

    def state_paths(self) -> list[Path]:
        return []

    async def probe(self, spawn: Spawn) -> ProviderHealth:
        problem = None
        if not self._command:
            problem = "No custom command is configured."
        elif program := self._missing():
            problem = f"The custom command `{program}` was not found."
        if problem:
            return ProviderHealth(provider=Provider.CUSTOM, ready=False, problem=problem, fix=_FIX)
        return ProviderHealth(provider=Provider.CUSTOM, ready=True, login="your agent's own login")

    def _missing(self) -> str | None:
        if isinstance(self._command, str):
            return missing_program(self._command)
        return None if shutil.which(self._command[0]) else self._command[0]

    async def run(self, turn: Turn) -> Result:
        try:
            child = await turn.spawn(self.argv)
        except OSError as error:
            message = f"The custom command could not be started: {error}"
            return Result(failure=Failure(FailureKind.UNAVAILABLE, message, _FIX))
        return await self.converse(turn, child)

    async def converse(self, turn: Turn, child: Child) -> Result:
        child.send(turn.prompt)
        child.close_stdin()
        turn.listener.accepted()
        kept: deque[str] = deque()
        size = 0
        async for line in child.lines(_KEPT_CHARS):
            turn.listener.activity(line)
            kept.append(line)
            size += len(line) + 64
            while size > _KEPT_CHARS and len(kept) > 1:
                size -= len(kept.popleft()) + 64
        code = await child.finish()
        text = "\n".join(kept).strip()
        turn.listener.output(child.stderr)
        if code == 0:
            return Result(text)
        message = f"The command exited with code {code}. {child.stderr}".strip()
        if code in _NOT_RUNNABLE and not text:
            return Result(failure=Failure(FailureKind.UNAVAILABLE, message, _FIX))
        return Result(text, Failure(FailureKind.OTHER, message))
