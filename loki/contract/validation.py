"""Turns a failed validation into one sentence that names the place and the cause."""

from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from loki.contract.text import one_line

Location = tuple[int | str, ...]


def first_problem(error: ValidationError) -> ErrorDetails:
    """Choose the problem to report. A mistyped key also leaves one missing, and is the more telling of the two."""
    problems = error.errors()
    for problem in problems:
        if problem["type"] == "extra_forbidden":
            return problem
    return problems[0]


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """Say what is wrong with a value of `model`, as a clause without a capital or a full stop."""
    problem = first_problem(error)
    place = _spell(problem["loc"])
    if problem["type"] == "extra_forbidden":
        nearest = _nearest_key(model, problem["loc"])
        if nearest:
            return f"unknown key `{place}` (did you mean `{nearest}`?)"
        return f"unknown key `{place}`"
    if problem["type"] == "missing":
        return f"`{place}` is missing"
    if place:
        return f"`{place}`: {_cause(problem)}"
    return _cause(problem)


def _spell(location: Location) -> str:
    """Spell a location as a path, such as `tasks[0].title`."""
    steps = [f"[{part}]" if isinstance(part, int) else f".{part}" for part in location]
    return "".join(steps).lstrip(".")


def _cause(problem: ErrorDetails) -> str:
    if problem["type"] in ("string_pattern_mismatch", "string_too_short"):
        cause = "must be text that is not blank and has no control characters"
    else:
        message = problem["msg"].removeprefix("Value error, ").partition(", unable to ")[0]
        cause = message[0].lower() + message[1:]
    given = problem["input"]
    if isinstance(given, dict | list):
        return cause
    return f"{cause}, got {one_line(repr(given), 60)}"


def _nearest_key(model: type[BaseModel], location: Location) -> str | None:
    """Find the known key that is most like the unknown one at `location`."""
    *parents, key = location
    for parent in parents:
        if isinstance(parent, str):
            model = _model_in(_types_by_key(model).get(parent)) or model
    matches = get_close_matches(str(key), list(_types_by_key(model)), n=1, cutoff=0.5)
    return matches[0] if matches else None


def _types_by_key(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _model_in(annotation: Any) -> type[BaseModel] | None:
    """Find the model within a type such as `list[Task] | None`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    for argument in get_args(annotation):
        model = _model_in(argument)
        if model:
            return model
    return None
