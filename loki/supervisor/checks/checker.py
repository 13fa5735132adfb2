"""Runs `setup` and the checks in a workspace."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace

from loki.contract.settings import Settings
from loki.core import names
from loki.core.commands.checks import ChecksClashed
from loki.core.commands.session import Activity, Announce
from loki.results import edits
from loki.sessions.reading import repo_of
from loki.store.ledger import Ledger
from loki.supervisor.agent_slots import most_tasks
from loki.supervisor.checks import changes
from loki.supervisor.checks.bars import Bars
from loki.supervisor.checks.judging import CheckRun, Edits
from loki.supervisor.checks.load import Load
from loki.supervisor.checks.machine_slots import MachineSlots
from loki.supervisor.checks.passes import Passes
from loki.supervisor.checks.slots import Slots
from loki.waiting import offload
from loki.workspace.base import Caller, CommandResult, Recording, Workspace


class Checker:
    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger = ledger
        self._git = repo_of(ledger.state).git
        self.bars = Bars(ledger.files.folder / "results.json")
        self._check_jobs = settings.check_jobs
        self._at_once = settings.check_jobs or most_tasks(settings.jobs)
        self._slots_here = Slots(self._capacity, MachineSlots.of(ledger), Load())
        self._slots_on_nodes: defaultdict[str | None, Slots] = defaultdict(lambda: Slots(self._capacity))
        self._passes = Passes()
        self._checks_build: bool | None = None
        """Whether the shared checks leave files that a later check could use. None until they have run."""

    def slots(self, workspace: Workspace) -> Slots:
        """Those of its machine. `check_jobs` holds for a whole cluster, whose checks may share a database."""
        if not workspace.node:
            return self._slots_here
        return self._slots_on_nodes[None if self._check_jobs else workspace.node]

    def commands(self, own: Sequence[str]) -> list[str]:
        shared = [check.command for check in self._ledger.state.checks.shared]
        return list(dict.fromkeys([*shared, *own]))

    def faults(self, run: CheckRun) -> list[CommandResult]:
        return run.faults(self._ledger.state.checks)

    async def begin(self, commit: str, own: Sequence[str]) -> CheckRun:
        """An empty run on `commit`, which knows the bars and what the commit has changed since they were measured."""
        bars = self.bars.by_command
        measured_on = {bar.commit for bar in bars.values()} - {commit}
        if not measured_on:
            return CheckRun(own, bars=bars)
        return CheckRun(own, bars=bars, edits=await offload(self._edits, measured_on, commit))

    async def raise_bar(self, run: CheckRun, commit: str) -> None:
        """`commit` has become the tip, or is the result. What passes on it must keep passing."""
        checks = self._ledger.state.checks
        raised = run.raised_bar(checks)
        accepted = {seen.command for seen in raised.seen} & {check.command for check in checks.shared}
        for result in run.results:
            if result.command in accepted and (result.passed or result.results.whole):
                self.bars.put(result.command, result.results, commit)
        self._ledger.apply(raised)
        if self.bars.by_command:
            await offload(self.bars.save)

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
        if not commands:
            return
        tree = await offload(self._git.tree_of, commit)
        for number, command in enumerate(commands):
            if number:
                await workspace.undo_edits(commit)
            result = await self.check(workspace, command, task_id)
            if result.passed:
                self._passes.add(tree, result)
            if not self._checks_build and [command] == self.commands([])[-1:]:
                self._checks_build = await workspace.holds_build_output()
            yield result

    async def run_all(self, workspace: Workspace, commit: str, commands: Sequence[str]) -> list[CommandResult]:
        """Run checks that are no task's, in one slot. If any is red beside another session's, all run again alone."""
        if not commands:
            return []
        async with self.slots(workspace).take() as slot:
            results = [result async for result in self.in_turn(workspace, commit, commands)]
        if not slot.crowded or all(result.passed for result in results):
            return results
        async with self.slots(workspace).take(alone=True):
            await workspace.undo_edits(commit)
            return [result async for result in self.in_turn(workspace, commit, commands)]

    async def verify(
        self,
        workspace: Workspace,
        commit: str,
        own: Sequence[str],
        task_id: str,
        alone: bool = False,
        on_queued: Callable[[], object] = lambda: None,
    ) -> CheckRun:
        """Stops at the first result that counts against the tree. What has passed on that tree is not run again.

        `on_queued` is called as the checks take their place in the queue for a slot.
        """
        if not self.commands(own) and not self._ledger.state.checks.setup:
            return CheckRun(own)
        run = await self.begin(commit, own)
        passed = self._passes.on(await offload(self._git.tree_of, commit))
        commands = self._quickest_first(own)
        to_run = [command for command in commands if command not in passed]
        if to_run and self._may_build:
            to_run = commands
        run.results += [passed[command] for command in commands if command not in to_run]
        if commands and not to_run:
            return run
        on_queued()
        async with self.slots(workspace).take(alone) as slot:
            if setup := await self.prepare(workspace, commit, task_id):
                run.results.append(setup)
            async for result in self.in_turn(workspace, commit, [] if self.faults(run) else to_run, task_id):
                run.results.append(result)
                if faults := self.faults(run):
                    run.stopped_by = faults[0]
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

    async def check(self, workspace: Workspace, command: str, task_id: str | None) -> CommandResult:
        """Run a check, with results per test. Where old failures may have hidden new ones, run it on past them."""
        result = await self.execute(workspace, command, task_id, recording=Recording.AS_WRITTEN)
        if not result.passed:
            self._passes.forget(command)
        known = self._ledger.state.checks.find(command)
        may_be_excused = known and known.gate != "gating"
        if result.passed or result.results.whole or not result.results.failed or not may_be_excused:
            return result
        further = await workspace.run(command, self._caller(task_id), Recording.KEEP_GOING)
        if further.timed_out or not further.results.failed:
            return result
        self._ledger.log(task_id or names.CHECKS, f"-- once more, past the first failure:\n{further.output}")
        return replace(result, output=further.output, results=further.results)

    async def execute(
        self,
        workspace: Workspace,
        command: str,
        task_id: str | None,
        is_setup: bool = False,
        recording: Recording = Recording.NONE,
    ) -> CommandResult:
        """Run one command, and tell the status, the log and the events."""
        ledger = self._ledger
        ledger.apply(Activity(task_id, f"checking: {command}", is_step=True))
        result = await workspace.run(command, self._caller(task_id), recording)
        if task_id and is_setup and result.passed:  # a task's log opens on its agent, not on the installer
            ledger.log(names.CHECKS, result.transcript)
            ledger.log(task_id, f"-- {result.verdict}")
        else:
            ledger.log(task_id or names.CHECKS, result.transcript)
        message = f"{task_id}: {result.verdict}" if task_id else result.verdict
        data = {"command": command, "taskId": task_id, "seconds": round(result.seconds, 3)}
        ledger.apply(Announce("check:passed" if result.passed else "check:failed", message, data))
        return result

    def _capacity(self) -> int:
        return 1 if self._ledger.state.checks.serial else self._at_once

    @property
    def _may_build(self) -> bool:
        """A check that has never passed may yet turn out to build something."""
        shared = self._ledger.state.checks.shared
        return self._checks_build is not False or any(check.gate == "not-yet" for check in shared)

    def _quickest_first(self, own: Sequence[str]) -> list[str]:
        """A task's own check is the quickest and the likeliest to fail, but it may need what the others build."""
        if self._may_build:
            return self.commands(own)
        return list(dict.fromkeys([*own, *self.commands([])]))

    def _caller(self, task_id: str | None) -> Caller:
        return Caller(task_id=task_id, attempt=len(self._ledger.state.tasks[task_id].attempts) if task_id else 0)

    def _edits(self, measured_on: set[str], commit: str) -> Edits:
        paths: list[str] = []
        flagged = False
        for earlier in measured_on:
            if not self._git.resolve(earlier):  # history was rewritten, so anything may have changed
                return Edits(flagged=True)
            change = changes.between(self._git, earlier, commit)
            commands = self.commands([])
            flagged = flagged or bool(edits.to_tests(change) or edits.to_checks(change, commands, commands))
            paths += change.paths
        return Edits(paths, flagged)
