"""From JSON values to an operation's parameters, and from its result to JSON. Experimental parts need an opt-in."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import to_json

from loki.contract.base import Input, is_experimental
from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.operations import Operation
from loki.contract.text import one_line
from loki.contract.validation import explain

FieldPath = tuple[str | int, ...]
"""The field names and list indexes that lead from a value to one of its parts."""


@dataclass(frozen=True)
class Caller:
    """Reads and writes the messages of one caller."""

    experimental: bool
    """Whether the caller has opted in to the experimental operations and fields."""
    how_to_opt_in: str

    def require_operation(self, operation: Operation) -> None:
        if operation.experimental and not self.experimental:
            raise self._refusal(operation.id)

    def parameters(self, operation: Operation, values: dict[str, Any], *, from_text: bool = False) -> Input:
        """Validate what the caller gave. With `from_text`, as for a query string, a string may stand for a number."""
        model = operation.params
        try:
            if from_text:
                params = model.model_validate(values)
            else:
                params = model.model_validate_json(to_json(values), strict=True)
        except ValidationError as error:
            cause = f"The request is not valid: {one_line(explain(error, model), 1000)}."
            raise invalid(cause, f"See `{model.__name__}` in `loki schema json`.") from None
        if not self.experimental:
            for path in _experimental_fields(params):
                raise self._refusal(to_camel(str(path[-1])))
        return params

    def encode(self, result: object) -> bytes:
        """Write a result as JSON, without the fields that the caller has not opted in to."""
        if self.experimental:
            return to_json(result)
        hidden: dict[Any, Any] = {}
        for *parents, name in _experimental_fields(result):
            level = hidden
            for parent in parents:
                level = level.setdefault(parent, {})
            level[name] = True
        return to_json(result, exclude=hidden)

    def _refusal(self, name: str) -> LokiError:
        return LokiError(ErrorCode.FORBIDDEN, f"`{name}` is experimental.", self.how_to_opt_in)


def _experimental_fields(value: object, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Find the experimental fields that have a value, at any depth."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _experimental_fields(item, (*path, index))
    elif isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            inner = getattr(value, name)
            if inner is not None and is_experimental(field):
                yield (*path, name)
            elif isinstance(inner, list | BaseModel):
                yield from _experimental_fields(inner, (*path, name))
