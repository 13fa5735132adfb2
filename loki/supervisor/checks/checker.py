"""Runs `setup` and the checks in a workspace."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from loki.contract.settings import Settings
from loki.core import names
from loki.core.commands.checks import ChecksClashed
from loki.core.commands.session import Activity, Announce
from loki.store.ledger import Ledger
from loki.supervisor.checks.judging import CheckRun
from loki.supervisor.checks.slots import Slots
from loki.workspace.base import Caller, CommandResult, Workspace


class Checker:
    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger = ledger
        self.slots = Slots(lambda: 1 if ledger.state.checks.serial else settings.check_jobs or settings.jobs)

    def commands(self, own: Sequence[str]) -> list[str]:
        shared = [check.command for check in self._ledger.state.checks.shared]
        return list(dict.fromkeys([*shared, *own]))

    def faults(self, run: CheckRun) -> list[CommandResult]:
        return run.faults(self._ledger.state.checks)

    async def prepare(self, workspace: Workspace, commit: str, task_id: str | None = None) -> CommandResult | None:
        """Check out `commit`, with its dependencies installed. Returns what came of `setup`, if it had to run."""
        result = await self.set_up(workspace, commit, task_id)
        if result:
            await workspace.check_out(commit)  # undoes what setup did to tracked files
        return result

    async def set_up(self, workspace: Workspace, commit: str, task_id: str | None) -> CommandResult | None:
        """Like `prepare`, but what setup does to tracked files, such as a lock file, stays."""
        state = self._ledger.state
        setup = state.checks.setup
        command = await workspace.begin_setup(commit, setup.command if setup else None, state.base)
        if not command:
            return None
        result = await self.execute(workspace, command, task_id, is_setup=True)
        if not setup:  # an install that nobody has asked for is only a help: the checks say whether it was needed
            result = replace(result, code=0, timed_out=False)
        await workspace.end_setup(command, commit, result.passed)
        return result

    async def in_turn(
        self, workspace: Workspace, commit: str, commands: Sequence[str], task_id: str | None = None
    ) -> AsyncIterator[CommandResult]:
        """A check may use what an earlier one has built, but never sees what one has rewritten."""
        for number, command in enumerate(commands):
            if number:
                await workspace.undo_edits(commit)
            yield await self.execute(workspace, command, task_id)

    async def verify(
        self, workspace: Workspace, commit: str, own: Sequence[str], task_id: str, alone: bool = False
    ) -> CheckRun:
        """Stops at the first result that counts against the tree."""
        run = CheckRun(own)
        if not self.commands(own) and not self._ledger.state.checks.setup:
            return run
        async with self.slots.take(alone) as slot:
            if setup := await self.prepare(workspace, commit, task_id):
                run.results.append(setup)
            commands = [] if self.faults(run) else self.commands(own)
            async for result in self.in_turn(workspace, commit, commands, task_id):
                run.results.append(result)
                if self.faults(run):
                    break
        run.crowded = slot.crowded
        return run

    async def confirm(self, run: CheckRun, workspace: Workspace, commit: str, task_id: str) -> CheckRun:
        """Checks that run side by side can clash over a port, so a red one runs again alone."""
        faults = self.faults(run)
        if not faults or not run.crowded:
            return run
        again = await self.verify(workspace, commit, run.own, task_id, alone=True)
        if not self.faults(again):
            self._ledger.apply(ChecksClashed(faults[0].command))
        return again

    async def execute(
        self, workspace: Workspace, command: str, task_id: str | None, is_setup: bool = False
    ) -> CommandResult:
        """Run one command, and tell the status, the log and the events."""
        ledger = self._ledger
        state = ledger.state
        gates = {check.command: check.gate for check in state.checks.shared}
        caller = Caller(task_id=task_id, attempt=len(state.tasks[task_id].attempts) if task_id else 0)
        ledger.apply(Activity(task_id, f"checking: {command}", is_step=True))
        result = await workspace.run(command, caller, per_test=gates.get(command) in ("untried", "no-regressions"))
        if task_id and is_setup and result.passed:  # a task's log opens on its agent, not on the installer
            ledger.log(names.CHECKS, result.transcript)
            ledger.log(task_id, f"-- {result.verdict}")
        else:
            ledger.log(task_id or names.CHECKS, result.transcript)
        message = f"{task_id}: {result.verdict}" if task_id else result.verdict
        data = {"command": command, "taskId": task_id, "seconds": round(result.seconds, 3)}
        ledger.apply(Announce("check:passed" if result.passed else "check:failed", message, data))
        return result
