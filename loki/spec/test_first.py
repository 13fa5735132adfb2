"""Finds tests that are written before their code, and ties them to the tasks that make them pass.

A flagged task whose checks are green simply lands, while a missed one blocks the rest. So the flag is generous.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise

from loki.spec.items import Item, Section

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
_LONGEST_FLAT_REACH = 20


@dataclass
class Group:
    """A stretch of the sequence that starts with tests and ends with the last item that they may wait for."""

    members: list[Item]
    tests: set[Item]


def groups(items: list[Item], ordered: bool) -> list[Group]:
    tests = _tests(items)
    open_tests = {item for item in tests if item.open}
    last_dependent: dict[str, int] = {}
    for place, item in enumerate(items):
        last_dependent |= dict.fromkeys(item.needs, place)
    flat = len({item.section for item in items}) == 1
    found: list[Group] = []
    end = -1
    for place, item in enumerate(items):
        if item in open_tests:
            if place > end:
                found.append(Group([], tests))
            end = max(end, place, last_dependent.get(item.id, 0))
            if ordered and place + 1 < len(items):
                if items[place + 1] in open_tests:
                    reach = place + 1
                elif flat:
                    reach = place + max(_FLAT_REACH, min(len(found[-1].members), _LONGEST_FLAT_REACH))
                else:
                    reach = _end_of_story(items, place, end)
                end = max(end, reach)
        if place <= end:
            found[-1].members.append(item)
    return found


def link(todo: list[Item], found: list[Group], needs: dict[str, dict[str, None]]) -> dict[str, str]:
    """Adds the dependencies along which red work passes from task to task.

    Returns the ids that may pass it on, each with the task by whose end it must be green.
    """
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
        own_group = {item.id, closers.get(item.id)}
        ends = [closers[id] for id in needs[item.id] if id in closers and closers[id] not in own_group]
        needs[item.id] |= dict.fromkeys(ends)
    return closers


def _tests(items: list[Item]) -> set[Item]:
    """Items that write tests, and either say that these come first or stand right before an implementation."""
    runs = [list(run) for _, run in groupby(items, _is_about_tests)]
    found: set[Item] = set()
    previous = None
    for run, following in pairwise(runs):
        if _is_about_tests(run[0]):
            leads = _leads_to_code(previous, run[-1], following[0])
            for item in run:
                if (leads and _plainly_writes_tests(item)) or _is_said_to_come_first(item):
                    found.add(item)
        previous = run[-1]
    return found


def _leads_to_code(previous: Item | None, last_test: Item, following: Item) -> bool:
    """Whether a run of tests, which stands between `previous` and `following`, comes before the code that it tests."""
    builds = bool(_BUILDS.search(_title(following)))
    if last_test.section == following.section:
        opens_its_section = previous is None or previous.section != last_test.section
        return opens_its_section or builds
    return _heads_tests(_heading(last_test)) and (builds or bool(_BUILDS.search(_heading(following))))


def _plainly_writes_tests(item: Item) -> bool:
    return _heads_tests(_heading(item)) or bool(_WRITES_TESTS.search(_title(item)))


def _is_said_to_come_first(item: Item) -> bool:
    headings = [text for _, text in item.section[-2:]]
    return any(map(_says_first, [_title(item), item.body[:2000], item.lead, *headings]))


def _is_about_tests(item: Item) -> bool:
    title = _title(item)
    if _IS_CODE.search(title):
        return _heads_tests(_heading(item)) and bool(_ABOUT_TESTS.search(title))
    return _heads_tests(_heading(item)) or bool(_ABOUT_TESTS.search(title))


@lru_cache
def _heads_tests(heading: str) -> bool:
    """Whether a heading is about tests, which "Implementation (only after the tests fail)" is not."""
    test = re.search(_TEST, heading, re.I)
    code = _BUILDS.search(heading)
    if test and code:
        return test.start() <= code.start()
    return bool(test)


@lru_cache
def _says_first(text: str) -> bool:
    return bool(_FIRST.search(text))


def _end_of_story(items: list[Item], place: int, known_end: int) -> int:
    """The last place in the story or phase that holds both the test at `place` and the item after it."""
    test = items[place]
    following = items[place + 1]
    scope = _shared_headings(test.section, following.section)
    if scope != test.section and not _heads_tests(_heading(test)):  # a stray test, not a phase of them
        scope = following.section
    end = max(place + 1, known_end)
    while end + 1 < len(items):
        section = items[end + 1].section
        is_polish = any(_POLISH.search(text) for _, text in section[len(scope) :])
        if section[: len(scope)] != scope or is_polish:
            break
        end += 1
    return end


def _shared_headings(one: Section, other: Section) -> Section:
    return tuple(heading for heading in one if heading in other)


def _title(item: Item) -> str:
    return _TAGS.sub("", item.title)


def _heading(item: Item) -> str:
    return item.section[-1][1] if item.section else ""
