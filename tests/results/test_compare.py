import random

import pytest

from loki.results import compare
from loki.results.model import Results


def results(text):
    """`name` has passed, `!name` has failed, `?name` was skipped, and `#name` could not load."""
    marked = {mark: frozenset(word[1:] for word in text.split() if word[0] == mark) for mark in "!?#"}
    passed = frozenset(word for word in text.split() if word[0].isalpha())
    return Results(passed, marked["!"] | marked["#"], marked["?"], unloaded=marked["#"])


@pytest.mark.parametrize(
    ("before", "after", "new", "lost", "vanished"),
    [
        ("a::x !a::y", "a::x a::y ?a::z", "", "", ""),
        ("a::x !b::x", "!a::x", "a::x", "", ""),
        ("a::x !a::y", "b::x !b::y", "", "", ""),
        ("a::x b::y", "?a::x", "", "a::x b::y", "a::x b::y"),
        ("a::x !b::x", "b::x", "", "a::x", "a::x"),
        ("a::x !a::y", "a::y", "", "a::x", "a::x"),
        ("#a", "!a.C::x !ab::x", "ab::x", "", ""),
        ("a::x[1] a::x[2]", "a::x[1]", "", "a::x[2]", ""),
        ("a::monday", "a::tuesday", "", "a::monday", ""),
    ],
)
def test_two_runs(before, after, new, lost, vanished):
    assert compare.new_failures(results(before), results(after)) == new.split()
    assert compare.lost_tests(results(before), results(after)) == lost.split()
    assert compare.vanished_tests(results(before), results(after)) == vanished.split()


def test_a_passing_test_never_stops_passing_unnoticed():
    dice = random.Random(1)
    names = [f"{file}::{test}" for file in "abc" for test in "xyz"]
    for _ in range(500):
        before = results(" ".join(dice.choice(["", "!", "?"]) + name for name in names))
        after = results(" ".join(dice.choice(["", "!", "?"]) + name for name in names))
        noticed = {*compare.new_failures(before, after), *compare.vanished_tests(before, after)}
        assert before.passed - after.passed <= noticed
        assert not compare.new_failures(before, before)
        assert not compare.lost_tests(before, before)
