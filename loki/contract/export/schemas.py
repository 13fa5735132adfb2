"""JSON Schema from the types: a reply as Loki writes it, a request or a file as a user may write it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter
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
    """Every type by name. Without `experimental`, marked fields go, and with them the types that only they use."""
    types = [*_BESIDE_OPERATIONS, *(each for op in operations for each in (op.params, op.result))]
    roots: list[Any] = [*_ALIASES.values(), *types]
    schemas, shared = TypeAdapter.json_schemas(
        [(number, _mode(each), TypeAdapter(each)) for number, each in enumerate(roots)], schema_generator=_Generator
    )
    aliases = dict(zip(_ALIASES, schemas.values(), strict=False))
    named: dict[str, Schema] = {**shared["$defs"], **aliases, "ApiRequest": _request_union(operations)}
    for schema in named.values():
        fields = schema.get("properties", {})
        for name in [name for name, field in fields.items() if field.get(EXPERIMENTAL) and not experimental]:
            del fields[name]
        for field in fields.values():
            if field.get("items") == aliases["Event"]:
                field["items"] = ref("Event")
    used = reachable([*schemas.values(), *map(ref, [*aliases, "ApiRequest"])], named)
    return {name: {"title": name, **schema} for name, schema in used.items()}


def ref(name: str) -> Schema:
    return {"$ref": DEFS + name}


def name_of(reference: Schema) -> str:
    return str(reference["$ref"]).removeprefix(DEFS)


def result_of(operation: Operation) -> Schema:
    def of(kind: Any) -> Schema:
        if get_origin(kind) is list:
            return {"type": "array", "items": of(get_args(kind)[0])}
        return {"type": "string"} if kind is str else ref("Event" if kind is Event else kind.__name__)

    return of(operation.result)


def reachable(start: Iterable[Schema], named: dict[str, Schema]) -> dict[str, Schema]:
    """The types that these schemas refer to, directly or not, in order of name."""
    found: dict[str, Schema] = {}
    waiting = list(start)
    while waiting:
        references = [part for part in _parts(waiting.pop()) if part.get("$ref", "").startswith(DEFS)]
        for name in set(map(name_of, references)) - found.keys():
            found[name] = named[name]
            waiting.append(named[name])
    return dict(sorted(found.items()))


def _parts(value: Any) -> Iterator[Schema]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for each in list(value.values() if isinstance(value, dict) else value):
            yield from _parts(each)


def _mode(kind: Any) -> JsonSchemaMode:
    return "validation" if Input in getattr(kind, "__mro__", ()) else "serialization"


def _request_union(operations: Sequence[Operation]) -> Schema:
    arms = [
        {
            "type": "object",
            "properties": {"operation": {"const": op.id}, "params": ref(op.params.__name__)},
            "required": ["operation", "params"],
            "additionalProperties": False,
            **({EXPERIMENTAL: True} if op.experimental else {}),
        }
        for op in operations
    ]
    return {"description": "Any operation with its parameters.", "oneOf": arms}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        """Without `discriminator`, which is OpenAPI's keyword and which strict validators refuse."""
        return {"oneOf": super().tagged_union_schema(schema)["oneOf"]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        result, model = super().model_schema(schema), schema["cls"]
        if self.mode == "serialization":
            for name, field in model.model_fields.items():
                own = result["properties"][field.alias or name]
                own.pop("default", None)
                if field.exclude_if:  # left out, never null
                    own.update(own.pop("anyOf")[0])
            present = {field.alias or name for name, field in model.model_fields.items() if not field.exclude_if}
            result["required"] = [name for name in result["properties"] if name in present]
        if model.model_config.get("coerce_numbers_to_str"):
            for part in _parts(result):
                if part.get("type") == "string":
                    part["type"] = ["string", "number"]
        return result
