"""The first half of the testing phase: every check, on a fresh checkout of the result."""

import asyncio
from dataclasses import dataclass

from loki.contract.text import clip
from loki.core import queries
from loki.core.commands.checks import Repair, RepairsNeeded, ResultChecked
from loki.core.commands.review import Doubted
from loki.core.commands.session import Warn
from loki.core.state import State
from loki.core.task import Landed, Origin, TaskRecord
from loki.prompts.text import block, template
from loki.store.ledger import Ledger
from loki.supervisor.checks import demands
from loki.supervisor.checks.checker import Checker
from loki.supervisor.checks.judging import CheckRun, describe
from loki.supervisor.halt import failure
from loki.supervisor.persistence import outlasts_nodes
from loki.waiting import cancel, offload
from loki.workspace.base import CommandResult, Workspace, Workspaces

_ROUNDS = 2


@dataclass
class FinalChecks:
    ledger: Ledger
    workspaces: Workspaces
    checker: Checker

    @outlasts_nodes
    async def run(self) -> bool:
        """False if tasks have been added to repair what is red."""
        state = self.ledger.state
        own = _own_checks(state)
        if not state.checks.with_setup and not own:
            return True
        async with self.workspaces.fresh(state.tip) as workspace:
            run = await self._run_all(workspace, state, own)
            self.ledger.apply(ResultChecked({result.command: result.passed for result in run.results}))
            waived = queries.waived(state)
            red = run.faults(self.ledger.state.checks, final=True)
            unmet = await offload(demands.unmet, run, self.ledger.memory)
            red += [fault for fault in unmet if all(fault.command != each.command for each in red)]
            red = self._without_overtaken(red)
            if faults := [result for result in red if result.command not in waived]:
                await self._add_repairs(faults, workspace)
                return False
        await self.checker.raise_bar(run, state.tip)
        for result in red:
            self.ledger.apply(Warn(f"`{result.command}` fails on the result; you skipped its repair.", result.command))
        for result in run.results:
            if result.passed and result.results.collected_nothing:
                self.ledger.apply(Warn(f"`{result.command}` passes, but runs no test."))
        return True

    def _without_overtaken(self, red: list[CommandResult]) -> list[CommandResult]:
        """No repair may undo what the user has asked for since, to please an older task's check. The reviewer rules."""
        state = self.ledger.state
        landed = [task for task in state.tasks if isinstance(task.state, Landed)]
        overtaken = {task.check: task.id for task in landed if _is_overtaken(task)}
        binding = {task.check for task in landed if not _is_overtaken(task)}
        remaining = []
        for result in red:
            command = result.command
            if command in binding or command not in overtaken or state.checks.find(command):
                remaining.append(result)
                continue
            fact = f"The check of {overtaken[command]}, `{command}`, fails since a later note or follow-up was applied."
            self.ledger.apply(Warn(fact))
            question = f"{fact} Is that only because the user has asked for a change?\n{clip(result.output, 800)}"
            self.ledger.apply(Doubted(f"old-check-{overtaken[command]}"[:100], question.strip()))
        return remaining

    async def _run_all(self, workspace: Workspace, state: State, own: list[str]) -> CheckRun:
        run = await self.checker.begin(state.tip, own)
        if setup := await self.checker.prepare(workspace, state.tip):
            run.results.append(setup)
            if not setup.passed:
                return run
        shared = [check.command for check in state.checks.shared]
        run.results += await self.checker.run_all(workspace, state.tip, shared)
        if shared and own:
            await workspace.undo_edits(state.tip)
        run.results += await self._side_by_side(workspace, own)
        return run

    async def _side_by_side(self, workspace: Workspace, commands: list[str]) -> list[CommandResult]:
        """A red one that ran beside others runs again alone."""
        checker = self.checker
        slots = checker.slots(workspace)
        results: dict[str, CommandResult] = {}
        doubtful: list[str] = []
        waiting = iter(commands)

        async def lane() -> None:
            for command in waiting:
                async with slots.take() as slot:
                    results[command] = await checker.check(workspace, command, None)
                if slot.crowded and not results[command].passed:
                    doubtful.append(command)

        lanes = [asyncio.create_task(lane()) for _ in range(min(len(commands), slots.capacity()))]
        try:
            await asyncio.gather(*lanes)
        finally:
            await cancel(*lanes)
        for command in doubtful:
            async with slots.take(alone=True):
                results[command] = await checker.check(workspace, command, None)
        return [results[command] for command in commands]

    async def _add_repairs(self, faults: list[CommandResult], workspace: Workspace) -> None:
        state = self.ledger.state
        if state.testing.repair_rounds >= _ROUNDS:
            first = clip(describe(faults[0]), 1500)
            raise failure(
                f"On a fresh checkout of the result, {first}{workspace.explain(faults[0].output)}",
                "Run `loki resume` for more repairs, or `loki resume --check CMD` to change the checks.",
            )
        await self.workspaces.start_afresh()  # a repair must meet the failure that the fresh checkout has shown
        repairs = []
        for fault in faults:
            description = template("repair", output=block("check_output", describe(fault)))
            known = state.checks.find(fault.command)
            has_old_failures = bool(known and known.gate == "no-regressions")
            repairs.append(Repair(fault.command, description, is_own_check=not has_old_failures))
        self.ledger.apply(RepairsNeeded(tuple(repairs)))


def _own_checks(state: State) -> list[str]:
    """The checks of the tasks that have landed since the last result was tested."""
    commands = []
    for task in state.tasks:
        is_new = isinstance(task.state, Landed) and not task.state.tested and task.binds
        if is_new and task.check and task.origin is not Origin.REPAIR:
            commands.append(task.check)
    shared = {check.command for check in state.checks.shared}
    return [command for command in dict.fromkeys(commands) if command not in shared]


def _is_overtaken(task: TaskRecord) -> bool:
    return isinstance(task.state, Landed) and task.state.overtaken
