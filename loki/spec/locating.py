"""Finds the list in a JSON or YAML file, and tells by its shape which tool wrote it."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from loki.contract.text import one_line, some
from loki.spec.items import named
from loki.spec.json_text import Route
from loki.spec.rows import FLAGS, NEEDS, STATUSES, TITLES, simplified
from loki.spec.source import Doubt, Fault, require_few

LOKI = "a Loki task file"
RALPH = "a Ralph list"
RALPHY = "a ralphy list"
TASK_MASTER = "a Task Master list"
BEADS = "a Beads list"
GITHUB = "a list of GitHub issues"

_LOKI_ONLY = {"checks", "setup", "spec", "background", "check", "landswithnext", "provider"}
_SIGNS = {
    RALPH: {"passes", "acceptancecriteria"},
    RALPHY: {"completed", "parallelgroup", "done", "complete"},
    TASK_MASTER: {"status", "dependencies", "subtasks", "teststrategy"},
}
_STATE_KEYS = {*FLAGS, *STATUSES}
_STATELESS_KEYS = {
    *TITLES,
    *NEEDS,
    *("id", "priority", "parallelgroup", "subtasks", "details", "notes", "files", "acceptancecriteria", "teststrategy"),
}


@dataclass
class Located:
    route: Route
    entries: Any
    beside: dict[str, Any] = field(default_factory=dict)
    """What the file holds next to the list."""
    tag: str | None = None
    notices: list[str] = field(default_factory=list)


def locate(top: Any, tag: str | None, is_said_to_be_a_list: bool) -> Located | None:
    """None if the file has no list where a known tool keeps one."""
    if isinstance(top, list):
        return Located((), top)
    if not isinstance(top, dict):
        top = {}
    tags = {name: each for name, each in top.items() if isinstance(each, dict) and isinstance(each.get("tasks"), list)}
    lists = [key for key, value in top.items() if isinstance(value, list)]
    candidates = [key for key in lists if simplified(key) in ("userstories", "stories")]
    if "tasks" in top and "tasks" not in tags:
        candidates.append("tasks")
    for key in lists:
        # A PRD in JSON has `features` too.
        if simplified(key) == "features" and (is_said_to_be_a_list or "passes" in keys_of(top[key])):
            candidates.append(key)
    if candidates:
        key = candidates[0]
        return Located((key,), top[key], {name: value for name, value in top.items() if name != key})
    if tags:
        return _in_a_tag(tags, tag)
    if near := get_close_matches("tasks", [key[:20] for key in lists], n=1, cutoff=0.75):
        cause = f"it has no list of `tasks` (is `{near[0]}` meant to be that?)"
        raise Fault(cause, next_step="Correct the file, or have a planner read it with `--plan`.")
    return None


def _in_a_tag(tags: dict[str, Any], tag: str | None) -> Located:
    """Task Master keeps a list under each tag."""
    used = [name for name, each in tags.items() if each["tasks"]] or [next(iter(tags))]
    if tag is None and "master" in used:
        tag = "master"
    elif tag is None and len(used) == 1:
        tag = used[0]
    if tag is None or tag not in tags:
        cause = "it has several tags" if tag is None else f"it has no tag `{tag}`"
        raise Fault(cause, next_step=f"Choose one with `--tag`: {one_line(some(list(tags), 20), 400)}.")
    located = Located((tag, "tasks"), tags[tag]["tasks"], tag=tag)
    located.notices = named("Other tags are left out, and `--tag` chooses one", [name for name in used if name != tag])
    if isinstance(metadata := tags[tag].get("metadata"), dict):
        located.beside = {"description": metadata.get("description")}
    return located


def keys_of(entries: list[Any]) -> set[str]:
    """Every key that one of the entries has, simplified."""
    keys: set[str] = set()
    for entry in entries:
        if isinstance(entry, dict):
            keys.update(entry)
    return set(map(simplified, keys))


def kind_of(located: Located) -> str:
    if not isinstance(located.entries, list):
        return LOKI  # whose reader says what is wrong with it
    require_few(len(located.entries))
    keys = keys_of(located.entries)
    if located.tag is not None:
        return TASK_MASTER
    if located.route == ("tasks",):
        if _LOKI_ONLY & {*keys, *map(simplified, located.beside)}:
            return LOKI
        return next((kind for kind, signs in _SIGNS.items() if signs & keys), LOKI)
    if {"number", "title", "state"} <= keys and all(isinstance(entry, dict) for entry in located.entries):
        return GITHUB
    return BEADS if {"issuetype", "status"} <= keys else RALPH


def require_whole_list(located: Located) -> None:
    """Raises `Doubt` if finished entries could pass for open ones, or if more work stands elsewhere in the file."""
    if not all(isinstance(entry, dict) for entry in located.entries):
        raise Doubt("not every entry of its list has keys")
    keys = keys_of(located.entries)
    if keys and not keys.intersection(TITLES):
        raise Doubt("its entries have no `title`")
    if not keys & _STATE_KEYS and keys - _STATELESS_KEYS:
        strange = some(sorted(keys - _STATELESS_KEYS), 4)
        raise Doubt(f"its entries have no status, but keys that Loki does not know ({strange})")
    for name, value in located.beside.items():
        if isinstance(value, list) and keys_of(value) & _STATE_KEYS:
            raise Doubt(f"it has a second list, `{name}`")
