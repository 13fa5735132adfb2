"""JSON Schema from the types: a reply as Loki writes it, a request or a file as a user may write it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, get_args, get_origin

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import core_schema

from loki.contract import replies
from loki.contract.base import EXPERIMENTAL, Input
from loki.contract.errors import ApiError
from loki.contract.event_types import EventType
from loki.contract.events import Event
from loki.contract.operations import Operation
from loki.contract.plan import TaskFile
from loki.contract.settings import Settings

Schema = dict[str, Any]

DEFS = "#/$defs/"
_ALIASES = {"Event": Event, "EventType": EventType}
_BESIDE_OPERATIONS = (ApiError, TaskFile, Settings, replies.InitResponse, replies.ExportResponse, replies.ServeResponse)


def definitions(operations: Sequence[Operation], experimental: bool) -> dict[str, Schema]:
    """Return every type's schema by name.

    Without `experimental`, marked fields are left out, and with them the types that only they use.
    """
    roots: list[Any] = [*_ALIASES.values(), *_BESIDE_OPERATIONS]
    for operation in operations:
        roots += [operation.params, operation.result]
    inputs = [(number, _mode(root), TypeAdapter(root)) for number, root in enumerate(roots)]
    root_schemas, shared = TypeAdapter.json_schemas(inputs, schema_generator=_Generator)

    aliases = dict(zip(_ALIASES, root_schemas.values(), strict=False))  # they come first among the roots
    named: dict[str, Schema] = {**shared["$defs"], **aliases, "ApiRequest": _request_union(operations)}
    for schema in named.values():
        fields = schema.get("properties", {})
        for name, field in list(fields.items()):
            if field.get(EXPERIMENTAL) and not experimental:
                del fields[name]
            elif field.get("items") == aliases["Event"]:
                field["items"] = ref("Event")

    unreferenced = [ref(name) for name in (*aliases, "ApiRequest")]
    used = reachable([*root_schemas.values(), *unreferenced], named)
    return {name: {"title": name, **schema} for name, schema in used.items()}


def standalone(schema: Schema, named: dict[str, Schema]) -> Schema:
    """Return a schema together with the definitions that it refers to."""
    used = reachable([schema], named)
    if not used:
        return dict(schema)
    return {**schema, "$defs": used}


def ref(name: str) -> Schema:
    return {"$ref": DEFS + name}


def name_of(reference: Schema) -> str:
    return str(reference["$ref"]).removeprefix(DEFS)


def result_of(operation: Operation) -> Schema:
    return _schema_of(operation.result)


def reachable(start: Iterable[Schema], named: dict[str, Schema]) -> dict[str, Schema]:
    """Find the types that these schemas refer to, directly or not, in order of name."""
    found: dict[str, Schema] = {}
    waiting = list(start)
    while waiting:
        for part in _objects_in(waiting.pop()):
            if not part.get("$ref", "").startswith(DEFS):
                continue
            name = name_of(part)
            if name not in found:
                found[name] = named[name]
                waiting.append(named[name])
    return dict(sorted(found.items()))


def _schema_of(result: Any) -> Schema:
    if get_origin(result) is list:
        return {"type": "array", "items": _schema_of(get_args(result)[0])}
    if result is str:
        return {"type": "string"}
    if result is Event:
        return ref("Event")
    return ref(result.__name__)


def _objects_in(value: Any) -> Iterator[Schema]:
    """Yield every JSON object within a value, the outer ones first."""
    if isinstance(value, dict):
        yield value
        yield from _objects_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _objects_in(item)


def _mode(kind: Any) -> JsonSchemaMode:
    is_input = isinstance(kind, type) and issubclass(kind, Input)
    return "validation" if is_input else "serialization"


def _request_union(operations: Sequence[Operation]) -> Schema:
    choices = []
    for operation in operations:
        choice: Schema = {
            "type": "object",
            "properties": {"operation": {"const": operation.id}, "params": ref(operation.params.__name__)},
            "required": ["operation", "params"],
            "additionalProperties": False,
        }
        if operation.experimental:
            choice[EXPERIMENTAL] = True
        choices.append(choice)
    return {"description": "Any operation with its parameters.", "oneOf": choices}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        """Leave out `discriminator`, which is OpenAPI's keyword and which strict validators refuse."""
        return {"oneOf": super().tagged_union_schema(schema)["oneOf"]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        result = super().model_schema(schema)
        model = schema["cls"]
        if self.mode == "serialization":
            _describe_as_written(result, model)
        if model.model_config.get("coerce_numbers_to_str"):
            for part in _objects_in(result):
                if part.get("type") == "string":
                    part["type"] = ["string", "number"]
        return result


def _describe_as_written(schema: Schema, model: type[BaseModel]) -> None:
    """In a reply every field is present, but for those that are left out instead of being null."""
    required = []
    for name, field in model.model_fields.items():
        key = field.alias or name
        field_schema = schema["properties"][key]
        field_schema.pop("default", None)
        if field.exclude_if:
            not_null = field_schema.pop("anyOf")[0]
            field_schema.update(not_null)
        else:
            required.append(key)
    schema["required"] = required
