"""Settles which commands hold the work to account, and tries them before any worker is paid for."""

import asyncio
import re
from dataclasses import dataclass
from pathlib import Path

from loki.contract.text import clip, count, some
from loki.core.commands.checks import CheckTried, LintDropped
from loki.core.commands.session import Mention, Warn
from loki.core.state import CheckRecord
from loki.repository.branch import Branch
from loki.results import compare
from loki.store.ledger import Ledger
from loki.supervisor.checks import obstacles
from loki.supervisor.checks.checker import Checker
from loki.supervisor.checks.discovery import Discovery
from loki.supervisor.halt import Halt, failure
from loki.supervisor.persistence import outlasts_nodes
from loki.waiting import cancel, offload
from loki.workspace.base import CommandResult, Workspace, Workspaces

_NOT_CODE = re.compile(r"\..*|loki\.toml|licen[cs]e.*|.*\.(?:md|markdown|txt|rst)", re.I)


class _CannotRun(Exception):
    """The setup or a check does not work before any work has been done."""

    def __init__(self, check: CheckRecord, result: CommandResult, workspace: Workspace, what: str) -> None:
        output = clip(result.output, 1200) + workspace.explain(result.output) + workspace.withheld()
        super().__init__(f"{what} on the base: {result.verdict}.\n{output}".strip())
        self.check = check


async def _require_nothing_lacking(result: CommandResult, workspace: Workspace) -> None:
    """A check that is red only for want of a file of the user's must not be taken for an old failure."""
    if lack := await workspace.lacks(result.output):
        reason = f"{result.verdict} on the base, and seems to need {lack.what}.\n{clip(result.output, 1200)}"
        advice = f"{lack.advice} Then run `loki resume`. To go on without it, add `{lack.declining_line}` instead."
        raise failure(reason, advice)


@dataclass
class Baseline:
    ledger: Ledger
    branch: Branch
    workspaces: Workspaces
    checker: Checker
    discovery: Discovery

    @outlasts_nodes
    async def establish(self) -> None:
        await offload(self.checker.bars.load)
        if not self.ledger.state.checks.detected:
            async with self.workspaces.borrow(self.ledger.state.tip) as workspace:
                await self.discovery.by_rule(workspace)
        if self.discovery.leaves_tests_unrun:
            await self.discovery.by_planner(None)
        elif trouble := await self._trouble():
            if trouble.check.origin != "found" or not self.discovery.may_replace_the_checks:
                raise self._refusal(trouble)
            await self.discovery.by_planner(str(trouble))
        else:
            return
        if trouble := await self._trouble():
            raise self._refusal(trouble)

    async def _trouble(self) -> _CannotRun | None:
        """Try what is untried, and return what cannot run, if anything."""
        state = self.ledger.state
        if not any(map(self._is_untried, state.checks.with_setup)):
            return None
        async with self.workspaces.borrow(state.tip) as workspace:
            other_workers = min(state.run.jobs, sum(task.is_open for task in state.tasks)) - 1
            filling = asyncio.create_task(self.workspaces.prefill(other_workers, state.tip))
            try:
                await self._try_all(workspace)
            except _CannotRun as trouble:
                return trouble
            finally:
                await cancel(filling)
        return None

    def _is_untried(self, check: CheckRecord) -> bool:
        """Old failures without a bar were stored by an older release, which may have named them otherwise."""
        has_no_bar = check.command not in self.checker.bars.by_command
        return check.gate == "untried" or (check.gate == "no-regressions" and has_no_bar)

    async def _try_all(self, workspace: Workspace) -> None:
        state = self.ledger.state
        is_empty = await offload(self._is_empty)
        installed = await self.checker.prepare(workspace, state.tip)
        setup = state.checks.setup
        if setup and setup.gate == "untried":
            works = not installed or installed.passed
            if installed and not works and not is_empty:
                await _require_nothing_lacking(installed, workspace)
                raise _CannotRun(setup, installed, workspace, obstacles.to_setup(installed))
            self.ledger.apply(CheckTried(CheckRecord(setup.command, "gating" if works else "not-yet")))
        untried = [check for check in state.checks.shared if self._is_untried(check)]
        commands = [check.command for check in untried]
        results = await self.checker.run_all(workspace, state.tip, commands)
        for check, result in zip(untried, results, strict=True):
            await self._settle(check, result, workspace, is_empty)

    async def _settle(self, check: CheckRecord, result: CommandResult, workspace: Workspace, is_empty: bool) -> None:
        """Decide how a check gates, from how it has done before any work."""
        ledger = self.ledger
        command = check.command
        found = result.results
        is_itemised = bool(found.whole and found.failed and not found.collected_nothing)
        if check.origin == "lint" and not result.passed and not is_itemised:
            ledger.apply(LintDropped(command, result.complaint))
            return
        if not is_empty and not result.passed and check.origin != "lint":
            await _require_nothing_lacking(result, workspace)
        if not is_empty and (obstacle := obstacles.to_running(result, ledger.memory)):
            raise _CannotRun(check, result, workspace, obstacle)
        self.checker.bars.put(command, found, ledger.state.tip, is_base=True)
        await offload(self.checker.bars.save)
        if result.passed:
            ledger.apply(CheckTried(CheckRecord(command, "gating")))
        elif not is_empty and is_itemised and await self._are_old(result, workspace):
            old = sorted(found.failed)
            ledger.apply(CheckTried(CheckRecord(command, "no-regressions", tuple(old))))
            noun = "finding" if found.findings else "test"
            text = f"`{command}` fails on the base: {count(len(old), noun)} ({some(old, 3)}). "
            text += "Those may stay red unless the spec asks for them; no other may."
            text += workspace.explain(result.output) + workspace.withheld()
            ledger.apply(Warn(text, red_check=command))
        else:
            ledger.apply(CheckTried(CheckRecord(command, "not-yet")))
            where = "on the base" if ledger.state.tip == ledger.state.base else "on what has landed"
            text = f"`{command}` fails {where}. It gates once it has passed, and must pass by the end."
            ledger.apply(Mention(text) if is_empty else Warn(text + workspace.withheld(), red_check=command))

    async def _are_old(self, result: CommandResult, workspace: Workspace) -> bool:
        """A check that is added on resume must not excuse what the session itself has broken."""
        state = self.ledger.state
        if state.base == state.tip:
            return True
        await self.checker.prepare(workspace, state.base)
        on_base = await self.checker.check(workspace, result.command, None)
        return not compare.new_failures(on_base.results, result.results)

    def _refusal(self, trouble: _CannotRun) -> Halt:
        flag = "--setup" if trouble.check == self.ledger.state.checks.setup else "--check"
        advice = f"Commit a fix or install what is missing and run `loki resume`, or use `loki resume {flag} CMD`."
        return failure(str(trouble), advice)

    def _is_empty(self) -> bool:
        """Whether the project still waits for its scaffolding."""
        state = self.ledger.state
        root = Path(state.session.repository)
        paths = self.branch.repo.git.paths("ls-tree", "-r", "-z", "--name-only", "--full-tree", state.tip)
        spec_files = state.plan.source.files if state.plan.source else ()
        others = [path for path in paths if path not in spec_files and str(root / path) != state.session.prd_path]
        return all(map(_NOT_CODE.fullmatch, others))
