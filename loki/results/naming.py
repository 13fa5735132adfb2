"""Which red tests a spec or a task asks for."""

import re
from collections.abc import Iterable

from loki.results.model import SEPARATOR

_WORD = re.compile(r"[\w./-]*\w/?")
_MUST_PASS = re.compile(r"\b(?:pass|passes|passing|green)\b", re.I)
_ONLY_AS_BEFORE = re.compile(r"\b(?:still|keeps?|stays?|remains?|continues?|existing|new|add|write)\b", re.I)
_ALL_TESTS = re.compile(r"\b(?:(?:all|the|failing|red) tests|every test|test suite)\b", re.I)
_LEAVE_IT = re.compile(r"\b(?:ignore|leave|delete|remove|rename|unrelated|out of scope|may (?:fail|stay))\b", re.I)
_SUFFIX = re.compile(r"\.(?:py|[cm]?[jt]sx?|rs|java|kt|rb|php|cs)$")


def asked_for(tests: Iterable[str], texts: Iterable[str]) -> list[str]:
    """Those of `tests` that the texts name.

    A test's own name counts wherever it stands. Its file or folder, or "all tests", counts in a sentence that says
    that they must pass, and not only that they must go on passing.
    """
    sentences = [sentence for text in texts for sentence in re.split(r"\n|(?<=[.!?;]) ", text)]
    sentences = [sentence for sentence in sentences if not _LEAVE_IT.search(sentence)]
    demands = [each for each in sentences if _MUST_PASS.search(each) and not _ONLY_AS_BEFORE.search(each)]
    if any(_ALL_TESTS.search(demand) and not _paths(demand) for demand in demands):
        return sorted(tests)
    text = "\n".join(sentences)
    words = set(re.findall(r"\w+", text))
    places = {path for demand in demands for path in _paths(demand)}
    return sorted(test for test in tests if _title_is_in(test, text, words) or _is_at(test, places))


def lies_in(test: str, paths: Iterable[str]) -> bool:
    """Whether the test's name shows that it is defined in one of these files."""
    group = _group(test)
    return any(f".{group}.".startswith(f".{tail}.") for path in paths for tail in _tails(_dotted(path)))


def _tails(dotted: str) -> list[str]:
    """A runner may name a file from any folder above it."""
    parts = dotted.split(".")
    return [".".join(parts[start:]) for start in range(len(parts))]


def _group(test: str) -> str:
    return _dotted(test.partition(SEPARATOR)[0].rpartition(" ")[2])


def _paths(sentence: str) -> list[str]:
    """The files and folders that it names, written with dots as modules are."""
    words = (word.removeprefix("./") for word in _WORD.findall(sentence))
    return [_dotted(word) for word in words if "/" in word or _SUFFIX.search(word) or word.startswith("test_")]


def _dotted(path: str) -> str:
    return _SUFFIX.sub("", path.strip("/")).replace("/", ".")


def _title_is_in(test: str, text: str, words: set[str]) -> bool:
    """A title that reads as prose, such as "adds up", must stand in quotes."""
    title = re.sub(r"\[.*\]$| \(\d+\)$", "", test.rpartition(SEPARATOR)[2])
    if re.fullmatch(r"\w*(?:\w_\w|[a-z][A-Z])\w*", title):
        return title in words
    return any(f"{quote}{title}{quote}" in text for quote in "`'\"")


def _is_at(test: str, places: set[str]) -> bool:
    return any(f".{place}." in f".{_group(test)}." for place in places) or lies_in(test, places)
