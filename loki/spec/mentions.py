"""What the words of a Markdown item say: its id, what it depends on, and which files it edits."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from loki.spec.items import Allowance, Item

_NUMBER = r"\d{1,6}(?:\.\d{1,4}){0,5}"
_NAMED = rf"[A-Z]{{1,8}}[-_]?{_NUMBER}[a-zA-Z]?"
_LEADING_ID = re.compile(
    rf"(?P<bold>\*\*|__|`)?\[?(?:(?P<named>{_NAMED})"
    rf"|(?:Task |TASK )?(?P<number>{_NUMBER}(?=[.):])|\d{{1,4}}(?:\.\d{{1,4}}){{1,5}}))"
    r"\]?[.:)：]?(?P<closed>\*\*|__|`)?[.:]?(?:\s++(?:[-–—]\s++)?|(?<=[.:：])(?=[^\x00-\x7f]))(?=\S)"  # noqa: RUF001
)
_SURELY_AN_ID = re.compile(r"(?:T|TASK|US)[-_]?\d\d|[A-Z]+[-_]?0\d")
_REQUIREMENT = re.compile(r"(?:AC|FR|NFR|REQ|SC|R)[-_]?\d")

_ID = rf"(?<![A-Za-z0-9.])(?:{_NAMED}|{_NUMBER})(?![A-Za-z0-9])"
_REFERENCE = re.compile(rf"({_ID})(?:[ ]?(?:[-–—~]|\.\.\.?|to|through)[ ]?({_ID}))?")  # noqa: RUF001
_NEEDS = re.compile(
    r"(?:(?P<sure>\b(?i:depends(?: on)?|dependenc(?:y|ies)|deps|blocked by|prerequisites?)\b|依赖于?|依存)"
    r"|\b(?i:after|requires|needs)\b)[*_:： \n]*+"  # noqa: RUF001
    rf"(?P<ids>(?:(?:[-–—~,;&+/#*`、，\[\] ]|\n *- |\.\.|and\b|to\b|through\b"  # noqa: RUF001
    rf"|(?i:tasks?)\b|\([^()\n]{{0,80}}\))*+{_ID})++)"
)
_SENTENCE = re.compile(r"\b(blocks?|before)\b|\b(?:depends? on|needs?|requires?|after)\b|(→|->)", re.I)
_ASIDE = re.compile(r"\([^()\n]*\)")
_WORD = re.compile(r"[\w./@-]++(?!\()", re.A)
_FILE = re.compile(r"\.(?:[a-z]{2,6}|[ch])$|(?:Dockerfile|Makefile)$")
_NOT_EDITED = re.compile(r"(?:^|/)(?:plan|spec|research|data-model|design|tasks)\.md$|^[A-Z][a-z]+\.js$")


def leading_id(text: str) -> tuple[str | None, str]:
    """What looks like an id at the start, and the text without it."""
    if not (match := _LEADING_ID.match(text)):
        return None, text
    reopened = match["bold"] if match["bold"] and not match["closed"] else ""
    return match["named"] or match["number"], reopened + text[match.end() :]


def real_ids(candidates: Sequence[str | None]) -> list[str | None]:
    """`S3`, `P1` or `3.11` can start a sentence. They are ids only where most items have one of the kind."""
    found = Counter(filter(None, candidates))
    kinds = Counter(map(kind_of, found))
    repeated = {kind_of(id) for id, times in found.items() if times > 1} - {""}
    likely = {id for id in found if kind_of(id) not in repeated and kinds[kind_of(id)] > 1}
    if 2 * sum(found[id] for id in likely) <= len(candidates):
        likely = set()
    return [id if id and (id in likely or _SURELY_AN_ID.match(id)) else None for id in candidates]


def names_a_task(id: str | None) -> bool:
    return bool(id and not _REQUIREMENT.match(id))


def kind_of(id: str) -> str:
    """The letters before its number."""
    return re.split(r"[-_\d]", id, maxsplit=1)[0]


def files(title: str, body: str) -> list[str]:
    listed = re.findall(r"(?im)^[-* ]*+(?:files?|paths?)\W.*", body)
    words = (word.removeprefix("./").rstrip(".") for word in _WORD.findall(" ".join([title, *listed])))
    return [word for word in words if _FILE.search(word) and not _NOT_EDITED.search(word)]


class References:
    """Resolves the ids that a text names. `owners` maps each id, those of subtasks too, to its top-level item."""

    def __init__(self, items: list[Item], owners: dict[str, Item]) -> None:
        self._items, self._places = items, {item: place for place, item in enumerate(items)}
        self._owners = {_loosely(id): item for id, item in owners.items()} | owners
        self._kinds = set(map(kind_of, owners))
        self._allowance = Allowance()

    def add_stated(self, item: Item, text: str) -> list[str]:
        """`(depends on T009-T014)` or `Depends on: T001, T002`. Returns the numbers that it could not place."""
        unplaced: list[str] = []
        for match in _NEEDS.finditer(text):
            for id, owner in self._resolve(_ASIDE.sub("", match["ids"])):
                # "After 3 retries" names no task, and "requires 2.1" may mean a requirement.
                if not match["sure"] and not kind_of(id):
                    continue
                if owner:
                    # Only a plain statement on an open item may move it behind a later one.
                    earlier = self._places[owner] < self._places[item]
                    item.needs += [owner.id] * (earlier or bool(match["sure"] and item.open and owner is not item))
                elif match["sure"] and item.open and kind_of(id) in self._kinds:
                    (item.needs if kind_of(id) else unplaced).append(id)
        return unplaced

    def add_sentences(self, prose: str) -> None:
        """`T002 blocks T003`. Prose is too loose to move a task, so this only keeps parallel ones apart."""
        for line in prose.split("\n"):
            if not (verb := _SENTENCE.search(line := _ASIDE.sub("", line))):
                continue
            sides = [
                [owner for id, owner in self._resolve(side) if owner and owner.beside and kind_of(id)]
                for side in (line[: verb.start()], line[verb.end() :])
            ]
            first, then = sides if verb.lastindex else reversed(sides)
            if len(first) * len(then) > 400:
                continue
            self._allowance.spend(len(first) * len(then))
            for item in then:
                item.after += [each.id for each in first if each.beside == item.beside]

    def _resolve(self, text: str) -> Iterator[tuple[str, Item | None]]:
        for match in _REFERENCE.finditer(text):
            start, end = match[1], match[2] or match[1]
            end = end if kind_of(end) else kind_of(start) + end
            one, other = (self._owners.get(id) or self._owners.get(_loosely(id)) for id in (start, end))
            span = self._items[self._places[one] : self._places[other] + 1] if one and other else []
            self._allowance.spend(len(span))
            yield from ((start, each) for each in span) if span else [(start, one), (end, other)]


def _loosely(id: str) -> str:
    """`T1`, `T001` and `T-001` are one."""
    return re.sub(r"(?<=[A-Z])[-_]?0*(?=\d)", "", id)
