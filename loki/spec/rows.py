"""One entry of another tool's JSON or YAML list: its words, its state and what it depends on."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, Literal

from loki.contract.text import one_line, plain
from loki.spec.items import headline, paragraphs
from loki.spec.json_text import Document, Route
from loki.spec.source import Fault

State = Literal["open", "parked", "done", "cancelled", "unknown"]
"""A parked task, such as a deferred one, runs like an open one, and the user is told."""

# Keys and statuses are compared as `simplified` gives them.
TITLES = ("title", "name", "task", "description")
NEEDS = ("dependson", "dependencies", "blockedby")
FLAGS = ("passes", "completed", "complete", "done")
STATUSES = ("status", "state")
_ACTED_ON = {"id", "priority", "parallelgroup", "description", "subtasks", *NEEDS, *FLAGS, *STATUSES}
_BOOKKEEPING = {"createdat", "updatedat", "parentid", "parenttaskid", "contenthash", "sourcerepo", "$schema"}
_EASILY_MISTYPED = {"dependson": "dependsOn", "dependencies": "dependencies", "parallelgroup": "parallel_group"}

_TRUE = {"true", "yes", "y", "on", "1", "x"}
_FALSE = {"false", "no", "n", "off", "0", ""}
_NOT_BEGUN = {"open", "opened", "reopened", "new", "pending", "todo", "ready", "backlog", "planned", "notstarted"}
_UNFINISHED = {"inprogress", "started", "doing", "hooked", "incomplete", "failed", "failing"}
_PARKED = {"deferred", "blocked", "review", "inreview", "onhold"}
_DONE = {"done", "completed", "complete", "finished", "closed", "passed", "passing", "resolved"}
_CANCELLED = {"cancelled", "canceled", "tombstone", "wontfix", "wontdo"}


@dataclass(eq=False)
class Row:
    values: dict[str, Any]
    """Keys that Loki acts on have their simplified spelling here."""
    document: Document
    route: Route

    @classmethod
    def of(cls, entry: Any, document: Document, route: Route) -> Row:
        if not isinstance(entry, dict):
            return cls({"title": entry}, document, route)
        row = cls({}, document, route)
        for key, value in entry.items():
            simple = simplified(key)
            name = simple if simple in _ACTED_ON or simple in TITLES else key
            if name in row.values:
                raise Fault(f"the key `{key}` is given twice", row.line(key))
            if meant := _mistyped(simple):
                raise Fault(f"unknown key `{key}` (did you mean `{meant}`?)", row.line(key))
            row.values[name] = value
        return row

    def line(self, *keys: str) -> int | None:
        return self.document.line((*self.route, *keys))

    def text(self, key: str) -> str:
        return as_text(self.values.get(key))

    @property
    def status(self) -> str:
        return self.text("status") or self.text("state")

    def state(self) -> State:
        """What the status and the flags say. It is unknown if they contradict each other."""
        said = {_state_of(self.text(key)) for key in STATUSES if self.text(key)}
        for flag in FLAGS:
            word = self.text(flag).lower()
            if word in _TRUE | _DONE:
                said.add("done")
            elif word not in _FALSE:
                raise Fault(f"`{flag}` must be true or false, got `{self.text(flag)}`", self.line(flag))
            elif word and not said & {"parked", "cancelled"}:
                said.add("open")
        if len(said) > 1:
            return "unknown"
        return said.pop() if said else "open"

    def links(self) -> list[Any]:
        """Its dependencies as they are written."""
        return [link for key in NEEDS for link in as_list(self.values.get(key))]

    def needs(self) -> list[str]:
        return list(filter(None, (one_line(as_text(link), 100) for link in self.links())))

    def subtasks(self) -> list[Row]:
        entries = enumerate(as_list(self.values.get("subtasks")))
        return [Row.of(entry, self.document, (*self.route, "subtasks", place)) for place, entry in entries]

    def words(self) -> tuple[str, str]:
        """Its title, and a description that has every key that Loki has no use for."""
        title_key = next((key for key in TITLES if self.text(key)), "title")
        title, rest = headline(self.text(title_key))
        description = "" if title_key == "description" else self.text("description")
        others = {key: value for key, value in self.values.items() if key not in _ACTED_ON and key != title_key}
        return title, paragraphs(rest, description, as_fields(others))

    def as_subtask(self) -> str:
        title, body = self.words()
        state = self.state()
        words = ["[x]" if state == "done" else "[ ]", self.text("id"), title]
        if state in ("cancelled", "unknown") and self.status:
            words.append(f"({self.status})")
        if self.needs():
            words.append(f"(after {', '.join(self.needs())})")
        return _bullet(paragraphs(" ".join(filter(None, words)), body))


def _state_of(status: str) -> State:
    word = simplified(status)
    if word in _NOT_BEGUN | _UNFINISHED:
        return "open"
    if word in _PARKED:
        return "parked"
    if word in _DONE:
        return "done"
    return "cancelled" if word in _CANCELLED else "unknown"


@lru_cache
def _mistyped(key: str) -> str | None:
    """The key that this one was probably meant to be. A dependency must not slip into the description unnoticed."""
    if key in _ACTED_ON or key == "dependents" or len(key) > 20 or key.endswith("count"):
        return None
    near = get_close_matches(key, list(_EASILY_MISTYPED), n=1, cutoff=0.82)
    return _EASILY_MISTYPED[near[0]] if near else None


def simplified(word: str) -> str:
    """The word in lower case, without the signs that spellings of it differ in."""
    return re.sub(r"[-_'\s]", "", word.lower())


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_bullet, filter(None, map(as_text, value))))
    if isinstance(value, dict):
        return "\n".join(f"{plain(key)}: {as_text(each)}".replace("\n", "\n  ") for key, each in value.items())
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else plain(str(value)).strip()


def as_fields(fields: dict[str, Any]) -> str:
    """A paragraph for each key, such as "Test strategy: Run it"."""
    parts = []
    for key, value in sorted(fields.items()):
        text = as_text(value)
        if text and simplified(key) not in _BOOKKEEPING:
            label = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", plain(key)).capitalize()
            gap = "\n" if "\n" in text or isinstance(value, list) else " "
            parts.append(f"{label}:{gap}{text}")
    return paragraphs(*parts)


def _bullet(text: str) -> str:
    return "- " + re.sub(r"\n(?=.)", "\n  ", text)
