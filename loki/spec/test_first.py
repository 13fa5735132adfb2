"""Finds tests that are written before their code, and ties them to the tasks that make them pass.

A flagged task whose checks are green simply lands, while a missed one blocks the rest. So the flag is generous.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from loki.spec.items import Item

_TEST = r"(?:\b(?:tests?|specs|pruebas?|testes?)\b|测试|測試|テスト|테스트|тест)"
_ABOUT_TESTS = re.compile(rf"{_TEST}|\btest_|\btdd\b|^\W*red\b", re.I)
_BUILDS = re.compile(r"^\W*(?:implement|make|fix|build|refactor|green)\b|\bimplementation\b|实现|實作|実装|구현", re.I)
_IS_CODE = re.compile(
    r"^\W*(?:implement|make|fix|refactor|green|set ?up|configure|install)\b|\btests? (?:now )?pass", re.I
)
_WRITES_TESTS = re.compile(
    rf"^\W*(?:(?:write|add|create|author)(?: \S+){{0,4}}|(?:\S+ )?(?:contract|integration|unit|e2e)) {_TEST}", re.I
)
_FIRST = re.compile(
    r"\btdd\b|\btest[- ]driven|\btests?[- ]first|\btests? \w+ first\b|\bfailing (?:\w+ ){0,2}(?:tests?|specs?)\b"
    r"|\b(?:must|should|will|to|they|it|tests?) (?:\w+ )?fails?\b|\bbefore (?:\w+ ){0,2}implement|(?-i:\bRED\b)"
    r"|\bred (?:phase|tests?)|\(red\)|\(failing\)|失败|失敗|先写|실패",
    re.I,
)
_POLISH = re.compile(r"polish|clean-?up|documentation", re.I)
_TAGS = re.compile(r"^(?:\[[^\]]*\]\s*)+")
_FLAT_REACH = 5


@dataclass
class Group:
    """A stretch of the sequence that starts with tests and ends with the last item that they may wait for."""

    members: list[Item]
    tests: set[Item]


def groups(items: list[Item], ordered: bool) -> list[Group]:
    tests = _tests(items)
    last_dependent = {id: place for place, item in enumerate(items) for id in item.needs}
    flat = len({item.section for item in items}) == 1
    found: list[Group] = []
    end = -1
    for place, item in enumerate(items):
        if item in tests and item.open:
            if place > end:
                found.append(Group([], tests))
            end = max(end, place, last_dependent.get(item.id, 0))
            after = place + 1
            if ordered and after < len(items):
                if items[after] in tests and items[after].open:
                    end = max(end, after)
                else:
                    end = max(end, _reach(items, place, end, flat, len(found[-1].members)))
        if place <= end:
            found[-1].members.append(item)
    return found


def link(todo: list[Item], found: list[Group], needs: dict[str, dict[str, None]]) -> set[str]:
    """Adds the dependencies along which red work passes from task to task. Returns the ids that may pass it on."""
    closers: dict[str, str] = {}
    for group in found:
        members = [item for item in group.members if item.open]
        while members and members[-1] in group.tests:
            members.pop()
        waiting: list[str] = []
        for item in members:
            if item not in group.tests:
                needs[item.id] |= dict.fromkeys(waiting)
                waiting = []
            waiting.append(item.id)
        closers |= {item.id: members[-1].id for item in members[:-1]}
    # A task outside the group must not be handed red work, so it waits for the group's end.
    for item in todo:
        inside = {item.id, closers.get(item.id, "")}
        ends = [closers[id] for id in needs[item.id] if id in closers and closers[id] not in inside]
        needs[item.id] |= dict.fromkeys(ends)
    return set(closers)


def _tests(items: list[Item]) -> set[Item]:
    """Items that write tests, and either say that these come first or stand right before an implementation."""
    runs = [(is_test, list(run)) for is_test, run in groupby(items, _is_about_tests)]
    found: set[Item] = set()
    for place, (is_test, run) in enumerate(runs[:-1]):
        if not is_test:
            continue
        last, following = run[-1], runs[place + 1][1][0]
        if last.section == following.section:
            opens = place == 0 or runs[place - 1][1][-1].section != last.section
            leads = bool(opens or _BUILDS.search(_title(following)))
        else:
            leads = _heads_tests(_heading(last)) and bool(
                _BUILDS.search(_heading(following)) or _BUILDS.search(_title(following))
            )
        for item in run:
            plainly = _heads_tests(_heading(item)) or _WRITES_TESTS.search(_title(item))
            said = (_title(item), item.body[:2000], item.lead, *(text for _, text in item.section[-2:]))
            if (leads and plainly) or any(map(_says_first, said)):
                found.add(item)
    return found


def _is_about_tests(item: Item) -> bool:
    title = _title(item)
    if _IS_CODE.search(title):
        return _heads_tests(_heading(item)) and bool(_ABOUT_TESTS.search(title))
    return _heads_tests(_heading(item)) or bool(_ABOUT_TESTS.search(title))


@lru_cache
def _heads_tests(heading: str) -> bool:
    """Not "Implementation (only after the tests fail)"."""
    test, code = re.search(_TEST, heading, re.I), _BUILDS.search(heading)
    return bool(test and not (code and code.start() < test.start()))


@lru_cache
def _says_first(text: str) -> bool:
    return bool(_FIRST.search(text))


def _reach(items: list[Item], place: int, known: int, flat: bool, before: int) -> int:
    """The end of the story or phase that holds both the test at `place` and the item after it."""
    if flat:
        return min(place + max(_FLAT_REACH, min(before, 20)), len(items) - 1)
    test, end = items[place].section, place + 1
    scope = test[: _shared(test, items[end].section)]
    if scope != test and not _heads_tests(_heading(items[place])):  # a stray test, not a phase of them
        scope = items[end].section
    end = max(end, known)
    while end + 1 < len(items):
        section = items[end + 1].section
        if section[: len(scope)] != scope or any(_POLISH.search(text) for _, text in section[len(scope) :]):
            break
        end += 1
    return end


def _shared(one: Sequence[object], other: Sequence[object]) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _title(item: Item) -> str:
    return _TAGS.sub("", item.title)


def _heading(item: Item) -> str:
    return item.section[-1][1] if item.section else ""
