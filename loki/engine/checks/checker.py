"""Runs `setup` and the checks on a tree, and decides which red results count."""

import errno
import os
import shutil
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace

from loki.contract.session import Check
from loki.contract.status import Role
from loki.contract.text import some
from loki.engine.checks import junit, shell
from loki.engine.checks.gate import Gate
from loki.engine.checks.shell import Outcome
from loki.engine.records.facts import CHECKS
from loki.engine.run import Run
from loki.repository.branch import Work
from loki.spec import detect
from loki.store.state import TaskRecord
from loki.waiting import offload
from loki.workspace.worktree import Worktree

_FULL = 50_000_000


@dataclass
class Trial:
    """What came of checking one tree."""

    own: Sequence[str] = ()
    """The commands that must pass whatever they did on the base."""
    outcomes: list[Outcome] = field(default_factory=list)
    crowded: bool = False


class Checker:
    def __init__(self, run: Run) -> None:
        self._run, self._state = run, run.state
        self.gate = Gate(lambda: 1 if run.state.serial_checks else run.settings.check_jobs or run.settings.jobs)

    def commands(self, own: Sequence[str]) -> list[str]:
        return list(dict.fromkeys([*(check.command for check in self._state.checks or []), *own]))

    async def prepare(self, worktree: Worktree, commit: str, task: TaskRecord | None = None) -> Outcome | None:
        """Show `commit`, with its dependencies installed. Returns what came of `setup`, if it had to run."""
        outcome = await self.set_up(worktree, commit, task)
        if outcome:
            await offload(worktree.checkout, commit)  # undoes what setup did to tracked files
        return outcome

    async def set_up(self, worktree: Worktree, commit: str, task: TaskRecord | None) -> Outcome | None:
        run, setup = self._run, self._state.setup

        def show() -> str | None:
            worktree.checkout(commit)
            worktree.provide(run.settings.copy_files)
            command = setup.command if setup else self._unasked_install(worktree, commit)
            if not command or not worktree.needs_setup(command, commit):
                return None
            worktree.begin_setup(commit)
            return command

        if not (command := await offload(show)):
            return None
        outcome = await self.execute(worktree, command, task)
        await offload(worktree.end_setup, command, commit, outcome.passed or not setup)
        # An install that nobody has asked for is only a help: the checks say whether it was needed.
        return outcome if setup else replace(outcome, code=0, timed_out=False)

    def _unasked_install(self, worktree: Worktree, commit: str) -> str | None:
        """With no setup, what installs the dependencies that tasks have added since the base."""
        if commit == (base := self._state.session.base_commit):
            return None
        return detect.setup_only(worktree.path) or self._run.environment.install_command(worktree.git, base, commit)

    async def in_turn(
        self, worktree: Worktree, commit: str, commands: Sequence[str], task: TaskRecord | None = None
    ) -> AsyncIterator[Outcome]:
        """A check may use what an earlier one has built, but never sees what one has rewritten."""
        for number, command in enumerate(commands):
            if number:
                await offload(worktree.undo_edits, commit)
            yield await self.execute(worktree, command, task)

    async def verify(
        self, worktree: Worktree, work: Work, own: Sequence[str], task: TaskRecord, alone: bool = False
    ) -> Trial:
        """Stops at the first result that counts against the tree."""
        trial = Trial(own)
        if not self.commands(own) and not self._state.setup:
            return trial
        async with self.gate.enter(alone) as stay:
            if setup := await self.prepare(worktree, work.commit, task):
                trial.outcomes.append(setup)
            commands = [] if self.faults(trial) else self.commands(own)
            async for outcome in self.in_turn(worktree, work.commit, commands, task):
                trial.outcomes.append(outcome)
                if self.faults(trial):
                    break
        trial.crowded = stay.crowded
        return trial

    async def confirm(self, trial: Trial, worktree: Worktree, work: Work, task: TaskRecord) -> Trial:
        """Checks that run side by side can clash over a port, so a red one runs again alone."""
        if not trial.crowded or not (faults := self.faults(trial)):
            return trial
        again = await self.verify(worktree, work, trial.own, task, alone=True)
        if not self.faults(again):
            self.go_serial(faults[0].command)
        return again

    def go_serial(self, command: str) -> None:
        if not self._state.serial_checks:
            self._state.serial_checks = True
            self._run.ledger.warn(
                f"`{command}` failed beside other checks and passed alone, so checks now run one at a time. "
                "Set `check_jobs = 1` to start that way."
            )

    def faults(self, trial: Trial, final: bool = False) -> list[Outcome]:
        """In the `final` run, a check that has never passed must pass too."""
        return [
            outcome for outcome in trial.outcomes if not outcome.passed and not self._excused(outcome, trial, final)
        ]

    def tighten(self, trial: Trial) -> None:
        """After a landing: what passes now must keep passing."""
        for outcome in trial.outcomes:
            if (check := self._check(outcome.command)) and check.gate != "gating":
                if outcome.passed:
                    check.gate, check.old_failures = "gating", []
                    settled = f"`{check.command}` fails "
                    self._state.warnings = [each for each in self._state.warnings if not each.startswith(settled)]
                elif check.gate == "no-regressions" and outcome.failures:
                    check.old_failures = sorted(outcome.failures)

    def describe(self, outcome: Outcome) -> str:
        check = self._check(outcome.command)
        old = set(check.old_failures if check else ())
        broken = sorted((outcome.failures or old) - old) if old else []
        news = f" These tests did not fail before: {some(broken, 20)}. The others may stay red." if broken else ""
        return f"{outcome.verdict}.{news}\n{outcome.output}".strip()

    async def execute(self, worktree: Worktree, command: str, task: TaskRecord | None) -> Outcome:
        run, check = self._run, self._check(command)
        place, temp = run.place(worktree, Role.CHECK, task, []), run.temp_for(worktree)
        per_test = check and check is not self._state.setup and check.gate in ("untried", "no-regressions")
        if per_test:
            options = f"{place.env.get('PYTEST_ADDOPTS', '')} {junit.pytest_options(temp)}"
            place = replace(place, env={**place.env, "PYTEST_ADDOPTS": options})
            before = await offload(junit.reports, worktree, temp, command)
        run.ledger.show_activity(task, f"checking: {command}")
        run.ledger.touch()
        outcome = await shell.execute(run, junit.to_the_end(command) if per_test else command, place)
        outcome.command = command
        if not outcome.passed and "No space left" in outcome.output and shutil.disk_usage(worktree.path).free < _FULL:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(worktree.path))  # no fault of the task
        if per_test and not outcome.passed and not outcome.timed_out and junit.ran_whole(command, outcome.output):
            after = await offload(junit.reports, worktree, temp, command)
            failures = await offload(junit.failures, [path for path in after if after[path] != before.get(path)])
            outcome.failures = failures and frozenset(map(run.ledger.secrets.conceal, failures))
        run.ledger.logs.add(task.id if task else CHECKS, outcome.transcript)
        run.ledger.emit(
            "check:passed" if outcome.passed else "check:failed",
            f"{task.id}: {outcome.verdict}" if task else outcome.verdict,
            command=command,
            taskId=task and task.id,
            seconds=round(outcome.seconds, 3),
        )
        return outcome

    def _check(self, command: str) -> Check | None:
        return next((check for check in self._state.checks_and_setup() if check.command == command), None)

    def _excused(self, outcome: Outcome, trial: Trial, final: bool) -> bool:
        check = self._check(outcome.command)
        if not check or outcome.command in trial.own:
            return False
        if check.gate == "no-regressions":
            return bool(outcome.failures and outcome.failures.issubset(check.old_failures))
        return check.gate == "not-yet" and not final
