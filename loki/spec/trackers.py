"""The JSON and YAML lists of other tools: Ralph, ralphy and Task Master. A key that Loki has no use for stays text."""

import re
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Any

from loki.contract.text import count, one_line, plain, some
from loki.spec.documents import Document, Route
from loki.spec.items import Item, Listing, fill_ids, finished_line, headline, paragraphs
from loki.spec.source import Fault, require_few

RALPH, RALPHY, TASK_MASTER = "a Ralph list", "a ralphy list", "a Task Master list"

# Keys are compared in lower case and without `_` or `-`.
_LOKI_ONLY = {"checks", "setup", "spec", "background", "check", "landswithnext", "provider"}
_SIGNS = {
    RALPH: {"passes", "acceptancecriteria"},
    RALPHY: {"completed", "parallelgroup", "done", "complete"},
    TASK_MASTER: {"status", "dependencies", "subtasks", "teststrategy"},
}
_TITLES = ("title", "name", "task", "description")
_NEEDS = ("dependson", "dependencies", "blockedby")
_FLAGS = ("passes", "completed", "complete", "done")
_UNDERSTOOD = {"id", "status", "priority", "parallelgroup", "description", "subtasks", *_NEEDS, *_FLAGS}
_BOOKKEEPING = {"createdat", "updatedat", "parentid", "parenttaskid", "$schema"}
_YES = {"true", "yes", "y", "on", "1", "x", "done", "completed", "complete", "finished", "closed", "passed"}
_NO = {"false", "no", "n", "off", "0", ""}
_CANCELLED = {"cancelled", "canceled"}
_PRIORITIES = {"critical": 0, "urgent": 0, "high": 1, "medium": 2, "normal": 2, "low": 3}


def read(document: Document, tag: str | None) -> Listing | None:
    """None for Loki's own file."""
    route, around, notices = _find(document.value, tag)
    entries = document.value
    for key in route:
        entries = entries[key]
    if not isinstance(entries, list):
        return None
    require_few(len(entries))
    keys = {_key(key) for entry in entries if isinstance(entry, dict) for key in entry}
    kind = next((kind for kind, signs in _SIGNS.items() if signs & keys), None)
    if route == ("tasks",) and (not kind or _LOKI_ONLY & {*keys, *map(_key, around)}):
        return None
    kind = TASK_MASTER if len(route) == 2 else kind if route == ("tasks",) and kind else RALPH
    rows = [_row(entry, document, (*route, place)) for place, entry in enumerate(entries)]
    ids = fill_ids([one_line(_text(row.get("id")), 100) for row in rows])
    items = [_item(id, row, document, (*route, place)) for place, (id, row) in enumerate(zip(ids, rows, strict=True))]
    background = paragraphs(
        _text(around.pop("description", None)),
        _fields(around),
        "\n".join(finished_line(item) for item in items if item.done),
    )
    notices += _settle(items, rows)
    ordered = not keys.intersection(_NEEDS) or "parallelgroup" in keys
    ranks = _rank(items, rows)
    if "parallelgroup" in keys:
        items = _by_group(items, rows)
    elif ordered:
        items.sort(key=ranks.__getitem__)
    if len(route) == 2:
        kind += f" (tag `{one_line(str(route[0]), 60)}`)"
    return Listing(kind, items, ordered, background, notices, tagged=len(route) == 2)


def _find(top: Any, tag: str | None) -> tuple[Route, dict[str, Any], list[str]]:
    """The route to the list, what stands beside it, and notices."""
    if isinstance(top, list):
        return (), {}, []
    top = top if isinstance(top, dict) else {}
    tags = {name: each for name, each in top.items() if isinstance(each, dict) and isinstance(each.get("tasks"), list)}
    stories = [key for key in top if _key(key) in ("userstories", "stories") and isinstance(top[key], list)]
    for key in [*stories, *["tasks"] * ("tasks" in top and "tasks" not in tags)]:
        return (key,), {name: value for name, value in top.items() if name != key}, []
    if not tags:
        near = get_close_matches("tasks", [key[:20] for key in top], n=1)
        cause = "it has no list of `tasks` or `userStories`" + (f" (is `{near[0]}` meant to be that?)" if near else "")
        raise Fault(cause, next_step="Correct the file, or have a planner read it with `--plan`.")
    used = [name for name, each in tags.items() if each["tasks"]] or [next(iter(tags))]
    if tag is None and ("master" in used or len(used) == 1):
        tag = "master" if "master" in used else used[0]
    if tag is None or tag not in tags:
        cause = "it has several tags" if tag is None else f"it has no tag `{tag}`"
        raise Fault(cause, next_step=f"Choose one with `--tag`: {one_line(some(list(tags), 20), 400)}.")
    others = [name for name in used if name != tag]
    notices = [f"Other tags are left out, and `--tag` chooses one: {some(others)}."] * bool(others)
    metadata = tags[tag].get("metadata")
    return (tag, "tasks"), {"description": metadata.get("description")} if isinstance(metadata, dict) else {}, notices


def _row(entry: Any, document: Document, route: Route) -> dict[str, Any]:
    """Keys that Loki acts on get their one spelling."""
    if not isinstance(entry, dict):
        return {"title": entry}
    row: dict[str, Any] = {}
    for key, value in entry.items():
        name = _key(key) if _key(key) in _UNDERSTOOD or _key(key) in _TITLES else key
        if name in row:
            raise Fault(f"the key `{key}` is given twice", document.line((*route, key)))
        if meant := _mistyped(_key(key)):
            raise Fault(f"unknown key `{key}` (did you mean `{meant}`?)", document.line((*route, key)))
        row[name] = value
    return row


@lru_cache
def _mistyped(key: str) -> str | None:
    """A dependency must not slip into the description unnoticed."""
    names = {"dependson": "dependsOn", "dependencies": "dependencies", "parallelgroup": "parallel_group"}
    near = [] if key in _UNDERSTOOD or len(key) > 20 else get_close_matches(key, list(names), n=1, cutoff=0.82)
    return names[near[0]] if near else None


def _item(id: str, row: dict[str, Any], document: Document, route: Route) -> Item:
    line = partial(document.line, route)
    title, body = _words(row)
    if not title:
        raise Fault(f"task `{id}` has no title", line())
    for flag in _FLAGS:
        if _text(row.get(flag)).lower() not in _YES | _NO:
            raise Fault(f"`{flag}` must be true or false, got `{_text(row[flag])}`", document.line((*route, flag)))
    needs = [one_line(_text(each), 100) for key in _NEEDS for each in _many(row.get(key))]
    steps = [_row(each, document, (*route, "subtasks", n)) for n, each in enumerate(_many(row.get("subtasks")))]
    subtasks = "\n".join(map(_subtask, steps))
    body = paragraphs(body, subtasks and f"Subtasks:\n{subtasks}")
    return Item(id, title, body, _is_done(row), line, list(filter(None, needs)), steps=list(map(_is_done, steps)))


def _words(row: dict[str, Any]) -> tuple[str, str]:
    named = next((key for key in _TITLES if _text(row.get(key))), "title")
    title, rest = headline(_text(row.get(named)))
    description = "" if named == "description" else _text(row.get("description"))
    others = {key: value for key, value in row.items() if key not in _UNDERSTOOD and key != named}
    return title, paragraphs(rest, description, _fields(others))


def _subtask(row: dict[str, Any]) -> str:
    title, body = _words(row)
    after = ", ".join(_text(each) for key in _NEEDS for each in _many(row.get(key)))
    cancelled = " (cancelled)" if _text(row.get("status")).lower() in _CANCELLED else ""
    head = f"[{'x' if _is_done(row) else ' '}] {_text(row.get('id'))}".rstrip()
    return _bullet(paragraphs(f"{head} {title}{cancelled}" + (after and f" (after {after})"), body))


def _settle(items: list[Item], rows: list[dict[str, Any]]) -> list[str]:
    """Takes cancelled tasks out, and turns a dependency on a subtask such as `57.1` into one on its parent."""
    known = {item.id for item in items}
    states = {item: _text(row.get("status")).lower() for item, row in zip(items, rows, strict=True)}
    for item in items:
        parents = {need: need.partition(".")[0] for need in item.needs if need not in known}
        parents = {need: parent for need, parent in parents.items() if parent in known}
        item.needs = [parents.get(need, need) for need in item.needs if parents.get(need) != item.id]
        item.cancelled = states[item] in _CANCELLED and not item.done
    parked = [f"{item.id} ({state})" for item, state in states.items() if state in ("deferred", "blocked", "review")]
    return [f"{count(len(parked), 'task')} not marked done will run: {some(parked)}."] * bool(parked)


def _rank(items: list[Item], rows: list[dict[str, Any]]) -> dict[Item, float]:
    """Sets the priorities. Without one, a task is medium among words and last among numbers."""
    given = [_text(row.get("priority")).lower() for row in rows]
    numbers = [re.fullmatch(r"p?(-?\d{1,9}(?:\.\d+)?)", each) for each in given]
    usual = max((float(each[1]) + 1 for each in numbers if each), default=2 if any(given) else 0)
    ranks = {}
    for item, word, number in zip(items, given, numbers, strict=True):
        ranks[item] = float(number[1]) if number else _PRIORITIES.get(word, usual)
        item.priority = int(ranks[item])
        if word and not number and word not in _PRIORITIES:
            item.body = paragraphs(item.body, f"Priority: {word}")
    return ranks


def _by_group(items: list[Item], rows: list[dict[str, Any]]) -> list[Item]:
    """A task without a group keeps its place. The groups take the places where one starts, lowest first."""
    groups: dict[str, list[Item]] = {}
    places: list[Item | None] = []
    for item, row in zip(items, rows, strict=True):
        name = _text(row.get("parallelgroup")).removesuffix(".0").lstrip("0")
        if not name:
            places.append(item)
            continue
        places += [None] * (name not in groups)
        groups.setdefault(name, []).append(item)
        item.beside = name
    names = iter(sorted(groups, key=lambda name: (len(name), name) if name.isdigit() else (99, "")))
    return [item for place in places for item in ([place] if place else groups[next(names)])]


def _is_done(row: dict[str, Any]) -> bool:
    return any(_text(row.get(key)).lower() in _YES for key in ("status", *_FLAGS))


def _key(key: str) -> str:
    return key.strip().lower().replace("_", "").replace("-", "")


def _many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(_bullet(text) for each in value if (text := _text(each)))
    if isinstance(value, dict):
        return "\n".join(f"{plain(key)}: {_text(each)}".replace("\n", "\n  ") for key, each in value.items())
    return "" if value is None else str(value).lower() if isinstance(value, bool) else plain(value).strip()


def _bullet(text: str) -> str:
    return "- " + re.sub(r"\n(?=.)", "\n  ", text)


def _fields(fields: dict[str, Any]) -> str:
    parts = []
    for key, value in sorted(fields.items()):
        if _key(key) not in _BOOKKEEPING and (text := _text(value)):
            label = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", plain(key)).capitalize()
            parts.append(f"{label}:\n{text}" if "\n" in text or isinstance(value, list) else f"{label}: {text}")
    return paragraphs(*parts)
