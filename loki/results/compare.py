"""What changed between two runs of one check."""

import re
from collections import Counter
from collections.abc import Iterable

from loki.results.model import SEPARATOR, Results


def new_failures(before: Results, after: Results) -> list[str]:
    """What is red now and was not before.

    A red item that has only moved to another file is not new. Nor is one in a file that could not load before.
    """
    fresh = after.failed - before.failed
    regressed = fresh & before.passed
    unknown = [name for name in fresh - regressed if not _is_in_any(name, before.unloaded)]
    gone = before.failed - after.failed - after.passed
    return sorted([*regressed, *_without_a_match(unknown, gone)])


def lost_tests(before: Results, after: Results) -> list[str]:
    """The tests that passed before, and are now skipped or absent. One that has moved to another file is not lost."""
    absent = before.passed - after.passed - (after.failed - before.failed)
    skipped = absent & after.skipped
    if after.selective:
        return sorted(skipped)
    arrived = (after.passed - before.passed) - before.failed
    return sorted([*skipped, *_without_a_match(absent - skipped, arrived)])


def vanished_tests(before: Results, after: Results) -> list[str]:
    """Those of `lost_tests` that generated names cannot explain.

    Names that are made from the product's data, or from the time, change without any edit to a test. Such a test is
    absent while other cases of it pass, or while its group has as many passing tests as before.
    """
    lost = lost_tests(before, after)
    if not lost:
        return []
    families = {_family(name) for name in after.passed}
    growth = Counter(map(_group, after.passed - before.failed))
    growth.subtract(map(_group, before.passed))

    def has_a_new_name(name: str) -> bool:
        other_cases_pass = _family(name) != name and _family(name) in families
        return other_cases_pass or growth[_group(name)] >= 0

    return [name for name in lost if name in after.skipped or not has_a_new_name(name)]


def never_turned_green(before: Results, after: Results) -> list[str]:
    """The tests that failed before, and of which no case passes now, in any file."""
    passing = {_title(_family(name)) for name in after.passed}
    return sorted(name for name in before.failed_tests if _title(_family(name)) not in passing)


def _without_a_match(names: Iterable[str], others: Iterable[str]) -> list[str]:
    """Pair each name with at most one other that differs only in its file, class or package."""
    spare = Counter(map(_title, others))
    left = []
    for name in sorted(names):
        if spare[_title(name)] > 0:
            spare[_title(name)] -= 1
        else:
            left.append(name)
    return left


def _is_in_any(name: str, files: Iterable[str]) -> bool:
    return any(name.startswith((f"{file}{SEPARATOR}", f"{file}.")) for file in files)


def _title(name: str) -> str:
    """The test's own name, or the finding's message, without the number that a repeat has."""
    return re.sub(r" \(\d+\)$", "", name.rpartition(SEPARATOR)[2])


def _group(name: str) -> str:
    return name.rpartition(SEPARATOR)[0]


def _family(name: str) -> str:
    """A test without its case: pytest's `[...]`, unittest's `(n=...)` or Go's `/...`."""
    group, separator, title = name.rpartition(SEPARATOR)
    return group + separator + re.sub(r"\[.*\]$| \(\w+=.*\)$|(?<=\w)/\S+$", "", title)
