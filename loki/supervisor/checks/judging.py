"""Which red results count against a tree."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from loki.contract.text import some
from loki.core.commands.checks import BarRaised, CheckSeen
from loki.core.state import Checks
from loki.workspace.base import CommandResult


@dataclass
class CheckRun:
    """What came of checking one tree."""

    own: Sequence[str] = ()
    """The commands that must pass whatever they did on the base."""
    results: list[CommandResult] = field(default_factory=list)
    crowded: bool = False
    """Other checks ran at the same time."""

    def faults(self, checks: Checks, final: bool = False) -> list[CommandResult]:
        """In the `final` run, a check that has never passed must pass too."""
        return [result for result in self.results if not result.passed and not self._excuses(result, checks, final)]

    def raised_bar(self) -> BarRaised:
        seen = [CheckSeen(each.command, each.passed, tuple(each.failures or ())) for each in self.results]
        return BarRaised(tuple(seen))

    def _excuses(self, result: CommandResult, checks: Checks, final: bool) -> bool:
        check = checks.find(result.command)
        if not check or result.command in self.own:
            return False
        if check.gate == "no-regressions":
            return bool(result.failures and result.failures.issubset(check.old_failures))
        return check.gate == "not-yet" and not final


def describe(result: CommandResult, checks: Checks) -> str:
    """A red result, for an agent or the user."""
    verdict = f"{result.verdict}."
    check = checks.find(result.command)
    if check and check.old_failures and result.failures:
        broken = sorted(result.failures.difference(check.old_failures))
        if broken:
            verdict += f" These tests did not fail before: {some(broken, 20)}. The others may stay red."
    return f"{verdict}\n{result.output}".strip()
