"""TypeScript from the JSON Schemas: a file per type, and a client with a method per operation."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from loki.contract.base import EXPERIMENTAL
from loki.contract.export import INDEX, MARK
from loki.contract.export.schemas import Schema, name_of, reachable, result_of
from loki.contract.http import LATEST, OPT_IN
from loki.contract.operations import Operation

_WIDTH = 100
_PRIMITIVES = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}


def files(operations: Sequence[Operation], named: dict[str, Schema], experimental: bool) -> dict[str, str]:
    """Return the text of each file by its name."""
    texts = {f"{name}.ts": _type_file(name, named) for name in named}
    texts["client.ts"] = _client(operations, named, experimental)
    exports = [_type_statement("export", name) for name in named]
    texts[INDEX] = "".join(exports) + 'export * from "./client.js";\n'
    return {name: f"// {MARK}\n\n{text}" for name, text in texts.items()}


def _type_file(name: str, named: dict[str, Schema]) -> str:
    """A type's file repeats the types that it uses, so that it can be copied alone."""
    declared = {name: named[name]} | reachable([named[name]], named)
    return "\n".join(_declaration(each, schema) for each, schema in declared.items())


def _type_statement(verb: Literal["import", "export"], name: str) -> str:
    return f'{verb} type {{ {name} }} from "./{name}.js";\n'


def _declaration(name: str, schema: Schema) -> str:
    fields = schema.get("properties")
    if fields:
        members = [f"{_comment(field, '  ')}  {_member(key, schema)};\n" for key, field in fields.items()]
        return f"{_comment(schema)}export interface {name} {{\n{''.join(members)}}}\n"
    body = f" {_type(schema)}"
    if len(body) > _WIDTH - len(name):
        body = "".join(f"\n  | {choice}" for choice in _choices(schema))
    return f"{_comment(schema)}export type {name} ={body};\n"


def _member(key: str, schema: Schema) -> str:
    optional = "" if key in schema.get("required", []) else "?"
    return f"{key}{optional}: {_type(schema['properties'][key])}"


def _type(schema: Schema) -> str:
    return " | ".join(_choices(schema))


def _choices(schema: Schema) -> list[str]:
    """List the members of the union that a schema stands for. Most have only one."""
    if "$ref" in schema:
        return [name_of(schema)]
    if "enum" in schema:
        return [json.dumps(value) for value in schema["enum"]]
    if "const" in schema:
        return [json.dumps(schema["const"])]
    alternatives = schema.get("anyOf") or schema.get("oneOf")
    if alternatives:
        choices = []
        for alternative in alternatives:
            choices += _choices(alternative)
        return list(dict.fromkeys(choices))
    kind = schema["type"]
    if kind == "array":
        return [_array(schema)]
    if kind == "object":
        return [_object(schema)]
    if isinstance(kind, list):
        return [_PRIMITIVES[each] for each in kind]
    return [_PRIMITIVES[kind]]


def _array(schema: Schema) -> str:
    item = _type(schema["items"])
    is_union = len(_choices(schema["items"])) > 1
    return f"({item})[]" if is_union else f"{item}[]"


def _object(schema: Schema) -> str:
    if schema.get("properties"):
        members = "; ".join(_member(key, schema) for key in schema["properties"])
        return f"{{ {members} }}"
    values = schema.get("additionalProperties", True)
    if values is True:
        return "Record<string, unknown>"
    if not values:
        return "Record<string, never>"
    return f"Record<string, {_type(values)}>"


def _comment(schema: Schema, indent: str = "") -> str:
    words = schema.get("description", "").split()
    if schema.get(EXPERIMENTAL):
        words.append("@experimental")
    if not words:
        return ""
    text = " ".join(words).replace("*/", "* /")
    return f"{indent}/** {text} */\n"


def _client(operations: Sequence[Operation], named: dict[str, Schema], experimental: bool) -> str:
    used = {"ApiError", "ApiRequest"}
    for operation in operations:
        used.add(operation.params.__name__)
        used.add(_type(result_of(operation)).removesuffix("[]"))
    fillings = {
        "@IMPORTS\n": "".join(_type_statement("import", name) for name in sorted(used) if name in named),
        "@ROUTES\n": "".join(f'  {each.id}: ["{each.method}", "{each.path}"],\n' for each in operations),
        "@METHODS\n": "".join(_method(operation, named) for operation in operations),
        "@LATEST": json.dumps(LATEST),
        "@HEADERS": json.dumps({OPT_IN: "true"} if experimental else {}),
    }
    text = Path(__file__).with_name("client.ts.in").read_text(encoding="utf-8")
    for slot, filling in fillings.items():
        text = text.replace(slot, filling)
    return text


def _method(operation: Operation, named: dict[str, Schema]) -> str:
    comment = _comment({"description": operation.summary, EXPERIMENTAL: operation.experimental}, "  ")
    params = operation.params.__name__
    default = "" if named[params].get("required") else " = {}"
    wrapper = "AsyncGenerator" if operation.streams else "Promise"
    transport = "stream" if operation.streams else "json"
    result = _type(result_of(operation))
    return (
        f"{comment}"
        f"  {operation.id}(params: {params}{default}, signal?: AbortSignal): {wrapper}<{result}> {{\n"
        f'    return this.{transport}({{ operation: "{operation.id}", params }}, signal);\n'
        "  }\n\n"
    )
