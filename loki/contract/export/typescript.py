"""TypeScript from the JSON Schemas: a file per type, and a client with a method per operation."""

import json
from collections.abc import Sequence
from pathlib import Path

from loki.contract.base import EXPERIMENTAL
from loki.contract.export import INDEX, MARK
from loki.contract.export.schemas import Schema, name_of, reachable, result_of
from loki.contract.http import LATEST, OPT_IN
from loki.contract.operations import Operation

_WIDTH = 100
_PRIMITIVES = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}


def files(operations: Sequence[Operation], named: dict[str, Schema], experimental: bool) -> dict[str, str]:
    """A type's file repeats the types that it uses, so that it can be copied alone."""
    texts = {
        f"{name}.ts": "\n".join(_declaration(*each) for each in ({name: schema} | reachable([schema], named)).items())
        for name, schema in named.items()
    }
    texts["client.ts"] = _client(operations, named, experimental)
    texts[INDEX] = "".join(_taken("export", name) for name in named) + 'export * from "./client.js";\n'
    return {name: f"// {MARK}\n\n{text}" for name, text in texts.items()}


def _taken(verb: str, name: str) -> str:
    return f'{verb} type {{ {name} }} from "./{name}.js";\n'


def _declaration(name: str, schema: Schema) -> str:
    if fields := schema.get("properties"):
        members = "".join(f"{_comment(fields[key], '  ')}  {_member(key, schema)};\n" for key in fields)
        return f"{_comment(schema)}export interface {name} {{\n{members}}}\n"
    arms = _arms(schema)
    body = f" {' | '.join(arms)}"
    if len(body) > _WIDTH - len(name):
        body = "".join(f"\n  | {arm}" for arm in arms)
    return f"{_comment(schema)}export type {name} ={body};\n"


def _member(key: str, schema: Schema) -> str:
    return f"{key}{'?' * (key not in schema.get('required', []))}: {_type(schema['properties'][key])}"


def _type(schema: Schema) -> str:
    return " | ".join(_arms(schema))


def _arms(schema: Schema) -> list[str]:
    if "$ref" in schema:
        return [name_of(schema)]
    if "const" in schema or "enum" in schema:
        return [json.dumps(value) for value in schema.get("enum") or [schema["const"]]]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return list(dict.fromkeys(arm for choice in choices for arm in _arms(choice)))
    kind = schema["type"]
    if kind == "array":
        item = _arms(schema["items"])
        return [f"{item[0]}[]" if len(item) == 1 else f"({' | '.join(item)})[]"]
    if kind == "object" and schema.get("properties"):
        return [f"{{ {'; '.join(_member(key, schema) for key in schema['properties'])} }}"]
    if kind == "object":
        values = schema.get("additionalProperties", True)
        return [f"Record<string, {'unknown' if values is True else _type(values) if values else 'never'}>"]
    return [_PRIMITIVES[each] for each in (kind if isinstance(kind, list) else [kind])]


def _comment(schema: Schema, indent: str = "") -> str:
    words = [*schema.get("description", "").split(), *["@experimental"] * schema.get(EXPERIMENTAL, False)]
    return f"{indent}/** {' '.join(words).replace('*/', '* /')} */\n" if words else ""


def _client(operations: Sequence[Operation], named: dict[str, Schema], experimental: bool) -> str:
    used = {"ApiError", "ApiRequest"}
    routes, methods = [], []
    for op in operations:
        params, result = op.params.__name__, _type(result_of(op))
        used |= {params, result.removesuffix("[]")} & named.keys()
        default = "" if named[params].get("required") else " = {}"
        kind, call = ("AsyncGenerator", "stream") if op.streams else ("Promise", "json")
        routes.append(f'  {op.id}: ["{op.method}", "{op.path}"],\n')
        methods.append(
            _comment({"description": op.summary, EXPERIMENTAL: op.experimental}, "  ")
            + f"  {op.id}(params: {params}{default}, signal?: AbortSignal): {kind}<{result}> {{\n"
            + f'    return this.{call}({{ operation: "{op.id}", params }}, signal);\n  }}\n\n'
        )
    text = Path(__file__).with_name("client.ts.in").read_text(encoding="utf-8")
    for slot, filling in {
        "@IMPORTS\n": "".join(_taken("import", name) for name in sorted(used)),
        "@ROUTES\n": "".join(routes),
        "@METHODS\n": "".join(methods),
        "@LATEST": json.dumps(LATEST),
        "@HEADERS": json.dumps({OPT_IN: "true"} if experimental else {}),
    }.items():
        text = text.replace(slot, filling)
    return text
