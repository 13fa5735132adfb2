"""Turns a failed validation into one sentence that names the place and the cause."""

from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from loki.contract.text import one_line


def first_problem(error: ValidationError) -> ErrorDetails:
    """A mistyped key also leaves one missing, and is the more telling of the two."""
    return min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    first = first_problem(error)
    *parents, key = first["loc"] or ("",)
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(".")
    if first["type"] == "extra_forbidden":
        for parent in parents:
            if isinstance(parent, str):
                model = _inner(_keys(model).get(parent)) or model
        nearest = get_close_matches(str(key), list(_keys(model)), n=1, cutoff=0.5)
        return f"unknown key `{place}`" + (f" (did you mean `{nearest[0]}`?)" if nearest else "")
    if first["type"] == "missing":
        return f"`{place}` is missing"
    cause = first["msg"].removeprefix("Value error, ").partition(", unable to ")[0]
    if first["type"] in ("string_pattern_mismatch", "string_too_short"):
        cause = "must be text that is not blank and has no control characters"
    given = "" if isinstance(first["input"], dict | list) else f", got {one_line(repr(first['input']), 60)}"
    return (f"`{place}`: " if place else "") + cause[0].lower() + cause[1:] + given


def _keys(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _inner(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_inner, get_args(annotation))), None)
