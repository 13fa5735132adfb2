"""Settles which commands hold the work to account, and tries them before any worker is paid for."""

import asyncio
import re
from dataclasses import dataclass
from pathlib import Path

from loki.contract.text import clip, count, some
from loki.core.commands.checks import CheckTried, CommandsDetected
from loki.core.commands.session import Mention, Warn
from loki.core.state import CheckRecord
from loki.repository.branch import Branch
from loki.store.ledger import Ledger
from loki.supervisor.checks.checker import Checker
from loki.supervisor.halt import Halt, failure
from loki.waiting import cancel, offload
from loki.workspace.base import CommandResult, Workspace, Workspaces

_NO_SUCH_COMMAND = re.compile(
    r"^\S*python[\d.]*: (?:No module named|can't open file)|^\S*sh: .*cannot open|Missing script:|"
    r"^make: \*\*\* No (?:rule to make target '[^']*'\.|targets specified)",
    re.M,
)
_NOT_CODE = re.compile(r"\..*|loki\.toml|licen[cs]e.*|.*\.(?:md|markdown|txt|rst)", re.I)


@dataclass
class Baseline:
    ledger: Ledger
    branch: Branch
    workspaces: Workspaces
    checker: Checker

    async def establish(self) -> None:
        state = self.ledger.state
        if state.checks.detected and all(check.gate != "untried" for check in state.checks.with_setup):
            return
        async with self.workspaces.borrow(state.tip) as workspace:
            if not state.checks.detected:
                await workspace.check_out(state.tip)
                self.ledger.apply(CommandsDetected(*await workspace.detect()))
            if not self.ledger.state.checks.with_setup:
                return
            other_workers = min(state.run.jobs, sum(task.is_open for task in state.tasks)) - 1
            filling = asyncio.create_task(self.workspaces.prefill(other_workers, state.tip))
            try:
                await self._try_all(workspace)
            finally:
                await cancel(filling)

    async def _try_all(self, workspace: Workspace) -> None:
        state = self.ledger.state
        is_empty = await offload(self._is_empty)
        installed = await self.checker.prepare(workspace, state.tip)
        setup = state.checks.setup
        if setup and setup.gate == "untried":
            works = not installed or installed.passed
            if installed and not works and not is_empty:
                raise _refusal("Setup does not work", installed, "--setup", workspace)
            self.ledger.apply(CheckTried(CheckRecord(setup.command, "gating" if works else "not-yet")))
        untried = [check.command for check in state.checks.shared if check.gate == "untried"]
        for result in [each async for each in self.checker.in_turn(workspace, state.tip, untried)]:
            await self._settle(result, workspace, is_empty)

    async def _settle(self, result: CommandResult, workspace: Workspace, is_empty: bool) -> None:
        """Decide how a check gates, from how it has done before any work."""
        ledger = self.ledger
        command = result.command
        if result.passed:
            ledger.apply(CheckTried(CheckRecord(command, "gating")))
        elif not is_empty and _cannot_run(result):
            raise _refusal("A check cannot run", result, "--check", workspace)
        elif not is_empty and result.failures and await self._are_old(result.failures, command, workspace):
            old = sorted(result.failures)
            ledger.apply(CheckTried(CheckRecord(command, "no-regressions", tuple(old))))
            text = f"`{command}` fails on the base: {count(len(old), 'test')} ({some(old, 3)}). "
            text += f"Those may stay red; no other test may fail.{workspace.explain(result.output)}"
            ledger.apply(Warn(text, red_check=command))
        else:
            ledger.apply(CheckTried(CheckRecord(command, "not-yet")))
            where = "on the base" if ledger.state.tip == ledger.state.base else "on what has landed"
            text = f"`{command}` fails {where}. It gates once it has passed, and must pass by the end."
            ledger.apply(Mention(text) if is_empty else Warn(text, red_check=command))

    async def _are_old(self, failures: frozenset[str], command: str, workspace: Workspace) -> bool:
        """A check that is added on resume must not excuse what the session itself has broken."""
        state = self.ledger.state
        if state.base == state.tip:
            return True
        await self.checker.prepare(workspace, state.base)
        on_base = await self.checker.execute(workspace, command, None)
        return failures <= (on_base.failures or frozenset())

    def _is_empty(self) -> bool:
        """Whether the project still waits for its scaffolding."""
        state = self.ledger.state
        root = Path(state.session.repository)
        paths = self.branch.repo.git.paths("ls-tree", "-r", "-z", "--name-only", "--full-tree", state.tip)
        return all(_NOT_CODE.fullmatch(path) or str(root / path) == state.session.prd_path for path in paths)


def _cannot_run(result: CommandResult) -> bool:
    if result.failures:
        return False
    if result.fenced_off or result.timed_out or result.code in (126, 127):
        return True
    return bool(_NO_SUCH_COMMAND.search(result.output[:1000]))


def _refusal(what: str, result: CommandResult, flag: str, workspace: Workspace) -> Halt:
    output = clip(result.output, 1200) + workspace.explain(result.output)
    return failure(
        f"{what} on the base: {result.verdict}.\n{output}".strip(),
        f"Commit a fix or install what is missing and run `loki resume`, or use `loki resume {flag} CMD`.",
    )
