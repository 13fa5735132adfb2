"""Which results count against a tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from loki.contract.text import some
from loki.core.commands.checks import BarRaised, CheckSeen
from loki.core.state import CheckRecord, Checks
from loki.results import compare, naming
from loki.results.model import Results
from loki.supervisor.checks.bars import Bar
from loki.workspace.base import CommandResult

_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Fault(CommandResult):
    """A result that counts against a tree for more than its exit code, which may even be 0."""

    reason: str = ""

    @classmethod
    def of(cls, result: CommandResult, reason: str) -> Fault:
        return cls(**vars(result), reason=reason)

    @property
    def verdict(self) -> str:
        return f"{super().verdict}. {self.reason}"


@dataclass(frozen=True)
class Edits:
    """What a tree changes since the bar was measured, as far as that can account for a test that no longer runs."""

    paths: Sequence[str] = ()
    """The changed files."""
    flagged: bool = False
    """It edits existing tests, or what a check runs. The reviewer rules on that."""


@dataclass
class CheckRun:
    """What came of checking one tree."""

    own: Sequence[str] = ()
    """The commands that must pass whatever they did on the base."""
    results: list[CommandResult] = field(default_factory=list)
    crowded: bool = False
    """Other checks ran at the same time."""
    bars: Mapping[str, Bar] = field(default_factory=dict)
    edits: Edits = Edits()
    stopped_by: CommandResult | None = None
    """The fault after which no further check was run. It stands even if the bar has since changed."""

    def faults(self, checks: Checks, final: bool = False) -> list[CommandResult]:
        """In the `final` run, a check that has never passed must pass too."""
        judged = (self._fault(result, checks.find(result.command), final) for result in self.results)
        found = [fault for fault in judged if fault]
        if self.stopped_by and not found:
            return [self.stopped_by]
        return found

    def raised_bar(self, checks: Checks) -> BarRaised:
        """A result that counts against the tree, as a waived one does, excuses nothing."""
        at_fault = {fault.command for fault in self.faults(checks)}
        seen = [
            CheckSeen(each.command, each.passed, tuple(sorted(each.results.failed)))
            for each in self.results
            if each.command not in at_fault
        ]
        return BarRaised(tuple(seen))

    def lost_tests(self, parent: str) -> list[str]:
        """The tests that passed on `parent`, and that this tree no longer runs."""
        lost = []
        for result in self.results:
            bar = self.bars.get(result.command)
            if bar and bar.commit == parent and (result.passed or result.results.whole):
                lost += compare.lost_tests(bar.tip, result.results)
        return lost

    def _fault(self, result: CommandResult, check: CheckRecord | None, final: bool) -> CommandResult | None:
        now = result.results
        must_pass = not check or result.command in self.own
        if must_pass and not result.passed:
            return result
        if not check:
            return Fault.of(result, "It ran no test") if now.collected_nothing else None
        bar = self.bars.get(result.command)
        if not result.passed and (fault := _red_fault(result, check, bar.tip if bar else Results(), final)):
            return fault
        if bar and (result.passed or now.whole) and (vanished := self._vanished(bar, result)):
            reason = "These tests passed before and no longer run, though no test was edited"
            return Fault.of(result, f"{reason}: {some(vanished, _NAMES_SHOWN)}")
        return None

    def _vanished(self, bar: Bar, result: CommandResult) -> list[str]:
        """A task's own test may run only where its agent has installed something, so a green run is not held to it."""
        if self.edits.flagged:
            return []
        vanished = compare.vanished_tests(bar.tip, result.results)
        held = [test for test in vanished if test in bar.base.passed or not result.passed]
        return [test for test in held if not naming.lies_in(test, self.edits.paths)]


def _red_fault(result: CommandResult, check: CheckRecord, before: Results, final: bool) -> CommandResult | None:
    """None if a red result is no worse than the check has been."""
    now = result.results
    if check.gate == "no-regressions":
        if broken := compare.new_failures(replace(before, failed=frozenset(check.old_failures)), now):
            return Fault.of(result, f"These did not fail before: {some(broken, _NAMES_SHOWN)}. The others may stay red")
        return None if now.whole and now.failed else result
    if check.gate == "not-yet" and not final:
        broken = sorted((now.failed - before.failed) & before.passed)
        return Fault.of(result, f"These did not fail before: {some(broken, _NAMES_SHOWN)}") if broken else None
    return result


def describe(fault: CommandResult) -> str:
    """A result that counts against a tree, for an agent or the user."""
    return f"{fault.verdict}.\n{fault.output}".strip()
