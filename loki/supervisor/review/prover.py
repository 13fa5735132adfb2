"""Runs proofs: each inside the fence, alone, and on files that no earlier proof has touched."""

import asyncio
import re
import shlex
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from loki.core import names
from loki.core.commands.session import Activity, Announce
from loki.store.ledger import Ledger
from loki.supervisor.checks.checker import Checker
from loki.waiting import cancel
from loki.workspace.base import Caller, CommandResult, Workspace, Workspaces

CANNOT_VERIFY = 77
"""A proof exits with this if the machine lacks something that it needs, as tests do under Automake."""

_BASH = re.compile(r"#![^\n]*\bbash\b")
_SEVERAL_COMMANDS = re.compile(r"[;\n]")
_MINDS_ERRORS = re.compile(r"\bset +(?:[-+][a-z]*e|[-+]o +errexit)|\$\?")


def strict(proof: str) -> str:
    """A script's exit code is its last command's, so an earlier assertion could fail unseen.

    A proof that does not see to that itself is made to stop at its first failure.
    """
    if _MINDS_ERRORS.search(proof) or not _SEVERAL_COMMANDS.search(proof):
        return proof
    first_line, _, rest = proof.partition("\n")
    return f"{first_line}\nset -e\n{rest}" if first_line.startswith("#!") else f"set -e\n{proof}"


def as_command(proof: str, *options: str) -> str:
    """A proof is a script for `sh`, unless its first line asks for bash."""
    if _BASH.match(proof):
        return shlex.join(["bash", *options, "-c", proof])
    return shlex.join(["sh", *options, "-c", proof]) if options else proof


class Prover:
    """It keeps one workspace for each commit that it is asked about."""

    def __init__(self, ledger: Ledger, workspaces: Workspaces, checker: Checker, result: str) -> None:
        self.result = result
        """The commit that is to be proved."""
        self._ledger = ledger
        self._workspaces = workspaces
        self._checker = checker
        self._held = AsyncExitStack()
        self._ready: dict[str, asyncio.Task[Workspace]] = {}
        self._known: dict[tuple[str, str], CommandResult] = {}
        self._announced: set[str] = set()
        """A proof that fails is run again in several ways, which is no news."""

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Prover]:
        async with self._held:
            try:
                yield self
            finally:
                await cancel(*self._ready.values())

    def get_ready(self, commit: str, with_setup: bool = True) -> asyncio.Task[Workspace]:
        """Begin to check out and set up a commit, so that this can go on while the reviewer works."""
        if commit not in self._ready:
            self._ready[commit] = asyncio.create_task(self._prepare(commit, with_setup))
        return self._ready[commit]

    async def run(self, item_id: str, proof: str, commit: str, should_pass: bool = True) -> CommandResult:
        """A proof that fails where it should pass runs once more. The same one runs on each commit only so often."""
        label = f"the proof of {item_id}" if commit == self.result else f"the proof of {item_id} on {commit[:7]}"
        if (proof, commit) not in self._known:
            result = await self._run_once(label, proof, commit)
            if should_pass and not result.passed and result.code != CANNOT_VERIFY:
                result = await self._run_once(label, proof, commit)
            self._known[proof, commit] = result
        return replace(self._known[proof, commit], command=label)

    async def syntax_error(self, proof: str) -> str | None:
        workspace = await asyncio.shield(self.get_ready(self.result))
        parsed = await workspace.run(as_command(proof, "-n"), Caller())
        return None if parsed.passed else parsed.output

    async def _prepare(self, commit: str, with_setup: bool) -> Workspace:
        """Setup may well fail on an earlier commit. The proof then fails too, as it should."""
        lent = self._workspaces.fresh(commit) if commit == self.result else self._workspaces.throw_away(commit)
        workspace = await self._held.enter_async_context(lent)
        if with_setup:
            await self._checker.prepare(workspace, commit)
        return workspace

    async def _run_once(self, label: str, proof: str, commit: str) -> CommandResult:
        ledger = self._ledger
        workspace = await asyncio.shield(self.get_ready(commit))
        ledger.apply(Activity(None, f"running {label}", is_step=True))
        await workspace.check_out(commit)
        async with self._checker.slots(workspace).take(alone=True):
            result = replace(await workspace.run(as_command(proof), Caller()), command=label)
        ledger.log(names.CHECKS, result.transcript)
        if commit == self.result and result.verdict not in self._announced:
            self._announced.add(result.verdict)
            data = {"command": label, "taskId": None, "seconds": round(result.seconds, 3)}
            ledger.apply(Announce("check:passed" if result.passed else "check:failed", result.verdict, data))
        return result
