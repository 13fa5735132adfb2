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

_ID = rf"(?<![A-Za-z0-9.])(?:{_NAMED}|{_NUMBER})(?![A-Za-z0-9])"
_REFERENCE = re.compile(rf"({_ID})(?:[ ]?(?:[-–—~]|\.\.\.?|to|through)[ ]?({_ID}))?")  # noqa: RUF001
_NEEDS = re.compile(
    r"(?:(?P<sure>\b_?(?i:depends(?: on)?|dependenc(?:y|ies)|deps|blocked by|prerequisites?)\b|依赖于?|依存)"
    r"|\b(?i:after|requires|needs)\b)[*_:： \n]*+"  # noqa: RUF001
    rf"(?P<ids>(?:(?:[-–—~,;&+/#*`、，\[\] ]|\n *- |\.\.|and\b|to\b|through\b"  # noqa: RUF001
    rf"|(?i:tasks?)\b|\([^()\n]{{0,80}}\))*+{_ID})++)"
)
_SENTENCE = re.compile(r"(?P<forward>\b(?:blocks?|before)\b|→|->)|\b(?:depends? on|needs?|requires?|after)\b", re.I)
_ASIDE = re.compile(r"\([^()\n]*\)")
_MOST_PAIRS_IN_A_SENTENCE = 400
_FILES_LINE = re.compile(r"^[-* ]*+(?:files?|paths?)\W.*", re.I | re.M)
_WORD = re.compile(r"[\w./@-]++(?!\()", re.A)
_FILE = re.compile(r"\.(?:[a-z]{2,6}|[ch])$|(?:Dockerfile|Makefile)$")
_NOT_EDITED = re.compile(r"(?:^|/)(?:plan|spec|research|data-model|design|tasks)\.md$|^[A-Z][a-z]+\.js$")


def leading_id(text: str) -> tuple[str | None, str]:
    """What looks like an id at the start, and the text without it."""
    match = _LEADING_ID.match(text)
    if not match:
        return None, text
    reopened = match["bold"] if match["bold"] and not match["closed"] else ""
    return match["named"] or match["number"], reopened + text[match.end() :]


def real_ids(candidates: Sequence[str | None]) -> list[str | None]:
    """The candidates that are ids. `S3`, `P1` or `3.11` are ids only where most items start with one of the kind."""
    found = Counter(filter(None, candidates))
    kinds = Counter(map(kind_of, found))
    repeated_kinds = {kind_of(id) for id, times in found.items() if times > 1} - {""}
    likely = {id for id in found if kind_of(id) not in repeated_kinds and kinds[kind_of(id)] > 1}
    if 2 * sum(found[id] for id in likely) <= len(candidates):
        likely = set()
    ids = likely | set(filter(_SURELY_AN_ID.match, found))
    return [id if id in ids else None for id in candidates]


def kind_of(id: str) -> str:
    """The letters before an id's number."""
    return re.split(r"[-_\d]", id, maxsplit=1)[0]


def files(title: str, body: str) -> list[str]:
    """The files that an item says it edits, in its title or on a `Files:` line."""
    text = " ".join([title, *_FILES_LINE.findall(body)])
    words = [word.removeprefix("./").rstrip(".") for word in _WORD.findall(text)]
    return [word for word in words if _FILE.search(word) and not _NOT_EDITED.search(word)]


class References:
    """Resolves the ids that a text names. `owners` maps each id, those of subtasks too, to its item."""

    def __init__(self, items: list[Item], owners: dict[str, Item]) -> None:
        self._items = items
        self._places = {item: place for place, item in enumerate(items)}
        self._owners = {_loosely(id): item for id, item in owners.items()} | owners
        self._kinds = set(map(kind_of, owners))
        self._allowance = Allowance()

    def add_stated(self, item: Item, text: str) -> list[str]:
        """Takes in `(depends on T009-T014)` or `Depends on: T001`. Returns the numbers that name no item."""
        unplaced = []
        for match in _NEEDS.finditer(text):
            # Only a plain statement on an open item may move it behind a later one.
            binds = bool(match["sure"]) and item.open
            for id, owner in self._resolve(_ASIDE.sub("", match["ids"])):
                kind = kind_of(id)
                if not match["sure"] and not kind:
                    continue  # "after 3 retries" names no task, and "requires 2.1" may mean a requirement
                if owner:
                    if owner is not item and (binds or self._places[owner] < self._places[item]):
                        item.needs.append(owner.id)
                elif binds and kind in self._kinds:
                    if kind:
                        item.needs.append(id)  # the list is refused for it
                    else:
                        unplaced.append(id)
        return unplaced

    def add_sentences(self, prose: str) -> None:
        """Takes in `T002 blocks T003`. Prose is too loose to move a task, so this only keeps parallel ones apart."""
        for line in _ASIDE.sub("", prose).split("\n"):
            verb = _SENTENCE.search(line)
            if not verb:
                continue
            left = self._parallel_items(line[: verb.start()])
            right = self._parallel_items(line[verb.end() :])
            earlier = left if verb["forward"] else right
            later = right if verb["forward"] else left
            pairs = len(earlier) * len(later)
            if pairs > _MOST_PAIRS_IN_A_SENTENCE:
                continue
            self._allowance.spend(pairs)
            for item in later:
                item.after += [other.id for other in earlier if other.beside == item.beside]

    def _parallel_items(self, text: str) -> list[Item]:
        return [owner for id, owner in self._resolve(text) if owner and owner.beside is not None and kind_of(id)]

    def _resolve(self, text: str) -> Iterator[tuple[str, Item | None]]:
        """Each id in the text with its item. A range gives all items from its first id to its last."""
        for match in _REFERENCE.finditer(text):
            start = match[1]
            end = match[2] or start
            if not kind_of(end):  # as in T009-014
                end = kind_of(start) + end
            first = self._owner(start)
            last = self._owner(end)
            if first and last and self._places[first] <= self._places[last]:
                span = self._items[self._places[first] : self._places[last] + 1]
                self._allowance.spend(len(span))
                yield from ((start, item) for item in span)
            else:
                yield start, first
                yield end, last

    def _owner(self, id: str) -> Item | None:
        return self._owners.get(id) or self._owners.get(_loosely(id))


def _loosely(id: str) -> str:
    """The one spelling of `T1`, `T001` and `T-001`."""
    return re.sub(r"(?<=[A-Z])[-_]?0*(?=\d)", "", id)
