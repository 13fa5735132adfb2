"""Reads the JSON and YAML lists of other tools: Ralph, ralphy, Task Master and Beads."""

import re

from loki.contract.text import count, one_line, some
from loki.spec import beads, locating
from loki.spec.items import Item, Listing, fill_ids, finished_line, named, paragraphs
from loki.spec.json_text import Document
from loki.spec.locating import Located
from loki.spec.rows import NEEDS, Row, as_fields, as_text
from loki.spec.source import Doubt, Fault

_PRIORITIES = {"critical": 0, "urgent": 0, "high": 1, "medium": 2, "normal": 2, "low": 3}
_PRIORITY_NUMBER = re.compile(r"p?(-?\d{1,9}(?:\.\d+)?)")

Rows = dict[Item, Row]


def read(document: Document, located: Located, kind: str, forced: bool) -> Listing:
    """Raises `Doubt` for a list that Loki might misread, unless the import is `forced`."""
    if not forced:
        locating.require_whole_list(located)
    entries = [Row.of(entry, document, (*located.route, place)) for place, entry in enumerate(located.entries)]
    ids = fill_ids([one_line(row.text("id"), 100) for row in entries])
    rows = {_item(id, row): row for id, row in zip(ids, entries, strict=True)}
    notices = located.notices + _doubtful_states(rows, forced)
    if kind == locating.BEADS:
        notices += beads.link(rows)
    else:
        _point_at_parents(list(rows))

    keys = locating.keys_of(located.entries)
    has_groups = "parallelgroup" in keys
    has_dependencies = kind == locating.BEADS or bool(keys.intersection(NEEDS))
    ranks = _set_priorities(rows)
    if has_groups:
        items = _by_group(rows)
    elif has_dependencies:
        items = list(rows)
    else:
        items = sorted(rows, key=ranks.__getitem__)
        for item in items:  # the priorities are now its sequence, and must not hold back the longest chain of another
            item.priority = 0
    if located.tag is not None:
        kind += f" (tag `{one_line(located.tag, 60)}`)"
    ordered = has_groups or not has_dependencies
    background = _background(located, list(rows))
    scheduled = any(item.beside is not None for item in items)
    return Listing(kind, items, ordered, background, notices, tagged=located.tag is not None, scheduled=scheduled)


def _item(id: str, row: Row) -> Item:
    title, body = row.words()
    if not title:
        raise Fault(f"task `{id}` has no title", row.line())
    subtasks = row.subtasks()
    if subtasks:
        body = paragraphs(body, "\n".join(["Subtasks:", *(subtask.as_subtask() for subtask in subtasks)]))
    state = row.state()
    steps = [subtask.state() == "done" for subtask in subtasks]
    return Item(id, title, body, state == "done", row.line, row.needs(), steps=steps, cancelled=state == "cancelled")


def _doubtful_states(rows: Rows, forced: bool) -> list[str]:
    """Notices for the tasks that run although they are not plainly open."""
    parked = []
    unknown = []
    for item, row in rows.items():
        state = row.state()
        label = f"{item.id} ({one_line(row.status, 40) or 'flags that disagree'})"
        if state == "parked":
            parked.append(label)
        elif state == "unknown":
            unknown.append(label)
    if unknown and not forced:
        raise Doubt(f"Loki cannot tell whether these are finished: {some(unknown, 4)}")
    notices = named(f"{count(len(parked), 'task')} not marked done will run", parked)
    return notices + named("Taken for open, though their status is unclear", unknown)


def _point_at_parents(items: list[Item]) -> None:
    """Turns a dependency on a subtask, such as `57.1`, into one on its parent."""
    known = {item.id for item in items}
    for item in items:
        needs = []
        for id in item.needs:
            parent = id.partition(".")[0]
            if id in known or parent not in known:
                needs.append(id)
            elif parent != item.id:
                needs.append(parent)
        item.needs = needs


def _set_priorities(rows: Rows) -> dict[Item, float]:
    """Returns each item's exact rank. Without a priority, a task is medium among words and last among numbers."""
    words = {item: row.text("priority").lower() for item, row in rows.items()}
    numbers = {}
    for item, word in words.items():
        if number := _PRIORITY_NUMBER.fullmatch(word):
            numbers[item] = float(number[1])
    usual: float = 0
    if numbers:
        usual = max(numbers.values()) + 1
    elif any(words.values()):
        usual = _PRIORITIES["medium"]
    ranks = {}
    for item, word in words.items():
        ranks[item] = numbers.get(item, _PRIORITIES.get(word, usual))
        item.priority = int(ranks[item])
        if word and item not in numbers and word not in _PRIORITIES:
            item.body = paragraphs(item.body, f"Priority: {word}")
    return ranks


def _by_group(rows: Rows) -> list[Item]:
    """A task without a group keeps its place. The groups take the places where one starts, lowest first."""
    groups: dict[str, list[Item]] = {}
    places: list[Item | None] = []
    for item, row in rows.items():
        name = row.text("parallelgroup").removesuffix(".0").lstrip("0")
        if not name:
            places.append(item)
            continue
        if name not in groups:
            places.append(None)
        groups.setdefault(name, []).append(item)
        item.beside = name
    numbered = sorted(filter(str.isdigit, groups), key=lambda name: (len(name), name))
    names = iter([*numbered, *(name for name in groups if not name.isdigit())])
    items = []
    for place in places:
        items += [place] if place else groups[next(names)]
    return items


def _background(located: Located, items: list[Item]) -> str:
    others = {key: value for key, value in located.beside.items() if key != "description"}
    finished = "\n".join(finished_line(item) for item in items if item.done)
    return paragraphs(as_text(located.beside.get("description")), as_fields(others), finished)
