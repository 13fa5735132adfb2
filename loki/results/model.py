"""What one run of a check showed, and the tally that readers fill on the way."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum

SEPARATOR = "::"


@dataclass(frozen=True)
class Results:
    """Tests and findings by name. A name is a file, class or package, then `::`, then the test or the message."""

    passed: frozenset[str] = frozenset()
    failed: frozenset[str] = frozenset()
    """Every red item: tests that failed, `findings` and `unloaded` files."""
    skipped: frozenset[str] = frozenset()
    findings: frozenset[str] = frozenset()
    """What linters and type checkers objected to."""
    unloaded: frozenset[str] = frozenset()
    """Test files or packages that could not be imported or compiled."""
    whole: bool = True
    """False if the run broke off, or if a failure may have kept something else from running."""
    runner_seen: bool = False
    """Whether a test runner reported, even if only that it found nothing."""
    selective: bool = False
    """Whether the command leaves out what is cached or unchanged, so that a test's absence says nothing."""

    @property
    def failed_tests(self) -> frozenset[str]:
        return self.failed - self.findings - self.unloaded

    @property
    def collected_nothing(self) -> bool:
        """Whether a test runner ran and got to no test."""
        return self.runner_seen and not (self.passed or self.skipped or self.failed_tests)


class Status(Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    FINDING = "finding"
    UNLOADED = "unloaded"


_RED = (Status.FAILED, Status.FINDING, Status.UNLOADED)


@dataclass
class Tally:
    items: list[tuple[str, Status]] = field(default_factory=list)
    red: int = 0
    broke_off: bool = False
    runner_seen: bool = False

    def add(self, status: Status, *parts: str) -> None:
        self.items.append((SEPARATOR.join(part for part in parts if part), status))
        if status in _RED:
            self.red += 1
        if status is not Status.FINDING:
            self.runner_seen = True

    def add_unnamed_passes(self, group: str, number: int) -> None:
        """Stand in for tests that a quiet runner only counts, so that a drop in their number still shows."""
        for _ in range(number):
            self.add(Status.PASSED, group, "unnamed test")

    def results(self, root: str, whole: bool, selective: bool) -> Results:
        """Names lose `root`, so that they agree between worktrees. A name that repeats with one status is numbered."""
        seen: Counter[tuple[str, Status]] = Counter()
        names: dict[Status, set[str]] = {status: set() for status in Status}
        for full_name, status in self.items:
            name = full_name.replace(f"{root}/", "")
            seen[name, status] += 1
            number = seen[name, status]
            names[status].add(name if number == 1 else f"{name} ({number})")
        return Results(
            passed=frozenset(names[Status.PASSED]),
            failed=frozenset(names[Status.FAILED] | names[Status.FINDING] | names[Status.UNLOADED]),
            skipped=frozenset(names[Status.SKIPPED]),
            findings=frozenset(names[Status.FINDING]),
            unloaded=frozenset(names[Status.UNLOADED]),
            whole=whole and not self.broke_off,
            runner_seen=self.runner_seen,
            selective=selective,
        )
