"""What is learnt about the checks, and about the result as a whole."""

from collections.abc import Mapping
from typing import NamedTuple

from loki.core.state import CheckRecord


class CommandsNamed(NamedTuple):
    """The user's own setup and checks. None leaves one as it is."""

    setup: str | None
    checks: list[str] | None


class CommandsDetected(NamedTuple):
    """The project's own setup and checks, which count only where nobody has named any."""

    setup: str | None
    tests: list[str]
    lints: tuple[str, ...] = ()
    """These are also added to a planner's checks."""
    project_has_tests: bool = False


class CommandsReplaced(NamedTuple):
    """What the planner has found, in place of the commands that were found by rule."""

    setup: str | None
    checks: tuple[str, ...]
    lints: tuple[str, ...]
    """Those found by rule that the planner has overlooked."""


class LintDropped(NamedTuple):
    """A linter that nobody has named does not work on the base."""

    command: str
    why: str


class CheckTried(NamedTuple):
    """How a check or the setup does on the base."""

    check: CheckRecord


class CheckSeen(NamedTuple):
    command: str
    passed: bool
    failures: tuple[str, ...]
    """The tests and findings that are red, all of them excused: old ones, some of which may have a new name."""


class BarRaised(NamedTuple):
    """What passes on the tip must keep passing."""

    seen: tuple[CheckSeen, ...]


class ChecksClashed(NamedTuple):
    """A check failed beside others, and passed alone."""

    command: str


class ResultChecked(NamedTuple):
    """Whether each command passes on a fresh checkout of the result."""

    passed: Mapping[str, bool]


class Repair(NamedTuple):
    command: str
    description: str
    is_own_check: bool
    """The command must pass outright before the repair lands."""


class RepairsNeeded(NamedTuple):
    repairs: tuple[Repair, ...]


class ResultTested(NamedTuple):
    """The tip has passed the final checks and, if `reviewed`, the review."""

    reviewed: bool
