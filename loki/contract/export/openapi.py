"""The OpenAPI document of the HTTP API."""

import json
from collections.abc import Sequence

from loki.contract.base import EXPERIMENTAL
from loki.contract.export import MARK
from loki.contract.export.schemas import DEFS, Schema, reachable, ref, result_of
from loki.contract.http import LATEST, OPT_IN, STATUSES
from loki.contract.operations import Operation


def document(operations: Sequence[Operation], named: dict[str, Schema]) -> Schema:
    paths: dict[str, Schema] = {}
    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _route(operation, named)
    errors = {
        f"Error{status}": {
            "description": ", ".join(code for code in STATUSES if STATUSES[code] == status),
            "content": {"application/json": {"schema": ref("ApiError")}},
        }
        for status in STATUSES.values()
    }
    whole = {
        "x-comment": MARK,
        "openapi": "3.1.0",
        "info": {"title": "Loki", "version": "1"},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": errors,
            "schemas": reachable([paths, errors], named),
        },
    }
    moved: Schema = json.loads(json.dumps(whole).replace(DEFS, "#/components/schemas/"))
    return moved


def _route(operation: Operation, named: dict[str, Schema]) -> Schema:
    params = named[operation.params.__name__]
    fields, in_path = params["properties"], operation.path_fields
    required = [name for name in params.get("required", []) if name not in in_path]
    about = {"sessionId": f"An id, a unique prefix of one, or `{LATEST}`."}
    parameters = [
        _parameter(name, "path", True, {"type": "string", "minLength": 1}, about.get(name)) for name in in_path
    ]
    route: Schema = {"operationId": operation.id, "summary": operation.summary, "parameters": parameters}
    if operation.method == "GET":
        parameters += [
            _parameter(name, "query", name in required, _never_null(field), field.get("description"))
            for name, field in fields.items()
            if name not in in_path
        ]
    else:
        body = {**params, "required": required} if in_path else ref(operation.params.__name__)
        route["requestBody"] = {"required": bool(required), "content": {"application/json": {"schema": body}}}
    if operation.experimental or any(field.get(EXPERIMENTAL) for field in fields.values()):
        parameters.append(_parameter(OPT_IN, "header", operation.experimental, {"type": "string", "enum": ["true"]}))
    if operation.experimental:
        route[EXPERIMENTAL] = True
    if not operation.needs_token:
        route["security"] = []
    content = {"application/json": {"schema": result_of(operation)}}
    if operation.streams:
        parameters.append(_parameter("Last-Event-ID", "header", False, {"type": "string"}, "The `id:` to go on after."))
        data = {"type": "string", "contentMediaType": "application/json", "contentSchema": result_of(operation)}
        content = {"text/event-stream": {"schema": {"type": "object", "properties": {"data": data}}}}
    route["responses"] = {"200": {"description": "Done.", "content": content}} | {
        str(status): {"$ref": f"#/components/responses/Error{status}"} for status in STATUSES.values()
    }
    return route


def _parameter(name: str, place: str, required: bool, schema: Schema, about: str | None = None) -> Schema:
    return {"name": name, "in": place, "required": required, "schema": schema} | (
        {"description": about} if about else {}
    )


def _never_null(field: Schema) -> Schema:
    """A query string has no null: the parameter is left out instead."""
    if "anyOf" not in field:
        return {key: value for key, value in field.items() if key != "description"}
    (kind,) = (each for each in field["anyOf"] if each != {"type": "null"})
    return dict(kind)
