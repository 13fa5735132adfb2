"""Takes secrets and terminal codes out of all the text in a command, before any of it reaches the state."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from typing import Any

from pydantic import BaseModel

# These fields name things. A name that happens to hold a secret's value, as a commit id may, must go on working.
_NAMES = frozenset(
    {
        *("id", "name", "note_id", "session_id", "task_id", "task_ids", "depends_on", "tasks", "workspace"),
        *("commit", "commits", "tip", "since", "files", "tree", "ref", "refs", "merge_into", "digest", "marker"),
        *("base", "branch", "ids"),
        *("repository", "git_dir", "prd_path", "keys", "settles", "more_paths", "attachments"),
        *("implied", "closers", "join_to", "model", "common_files"),
    }
)


def concealed[T](value: T, conceal: Callable[[str], str], field: str = "") -> T:
    """A copy of `value`, with `conceal` applied to each string in it."""
    result: Any = value
    if isinstance(value, str) and not isinstance(value, Enum):
        result = value if field in _NAMES else conceal(value)
    elif isinstance(value, BaseModel):
        result = value.model_copy(update=_each_field(vars(value), conceal))
    elif is_dataclass(value) and not isinstance(value, type):
        result = replace(
            value, **_each_field({each.name: getattr(value, each.name) for each in fields(value)}, conceal)
        )
    elif isinstance(value, tuple) and hasattr(value, "_asdict"):
        result = type(value)(**_each_field(value._asdict(), conceal))
    elif isinstance(value, list | tuple):
        result = type(value)(concealed(each, conceal, field) for each in value)
    elif isinstance(value, Mapping):
        result = {key: concealed(each, conceal, field) for key, each in value.items()}
    copy: T = result
    return copy


def _each_field(values: Mapping[str, Any], conceal: Callable[[str], str]) -> dict[str, Any]:
    return {field: concealed(value, conceal, field) for field, value in values.items()}
