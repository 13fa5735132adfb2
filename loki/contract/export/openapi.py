"""The OpenAPI document of the HTTP API."""

import json
from collections.abc import Iterator, Sequence

from loki.contract.base import EXPERIMENTAL
from loki.contract.export import MARK
from loki.contract.export.schemas import DEFS, Schema, reachable, ref, result_of
from loki.contract.http import LATEST, OPT_IN, STATUSES
from loki.contract.operations import Operation

_ERROR_STATUSES = list(dict.fromkeys(STATUSES.values()))
_ABOUT_PATH_FIELDS = {"sessionId": f"An id, a unique prefix of one, or `{LATEST}`."}


def document(operations: Sequence[Operation], named: dict[str, Schema]) -> Schema:
    paths: dict[str, Schema] = {}
    for operation in operations:
        methods = paths.setdefault(operation.path, {})
        methods[operation.method.lower()] = _route(operation, named[operation.params.__name__])
    errors = {f"Error{status}": _error_response(status) for status in _ERROR_STATUSES}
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
    with_own_references: Schema = json.loads(json.dumps(whole).replace(DEFS, "#/components/schemas/"))
    return with_own_references


def _error_response(status: int) -> Schema:
    codes = [code for code in STATUSES if STATUSES[code] == status]
    return {"description": ", ".join(codes), "content": _json(ref("ApiError"))}


def _route(operation: Operation, params: Schema) -> Schema:
    route: Schema = {
        "operationId": operation.id,
        "summary": operation.summary,
        "parameters": [*_path_parameters(operation), *_query(operation, params), *_headers(operation, params)],
    }
    if operation.method != "GET":
        route["requestBody"] = _body(operation, params)
    if operation.experimental:
        route[EXPERIMENTAL] = True
    if not operation.needs_token:
        route["security"] = []
    route["responses"] = {"200": {"description": "Done.", "content": _content(operation)}}
    for status in _ERROR_STATUSES:
        route["responses"][str(status)] = {"$ref": f"#/components/responses/Error{status}"}
    return route


def _path_parameters(operation: Operation) -> Iterator[Schema]:
    for name in operation.path_fields:
        schema = {"type": "string", "minLength": 1}
        yield _parameter(name, "path", schema, required=True, about=_ABOUT_PATH_FIELDS.get(name))


def _query(operation: Operation, params: Schema) -> Iterator[Schema]:
    if operation.method != "GET":
        return
    for name, field in params["properties"].items():
        if name not in operation.path_fields:
            required = name in params.get("required", [])
            yield _parameter(name, "query", _never_null(field), required=required, about=field.get("description"))


def _headers(operation: Operation, params: Schema) -> Iterator[Schema]:
    has_experimental_field = any(field.get(EXPERIMENTAL) for field in params["properties"].values())
    if operation.experimental or has_experimental_field:
        yield _parameter(OPT_IN, "header", {"type": "string", "enum": ["true"]}, required=operation.experimental)
    if operation.streams:
        about = "The `id:` to go on after."
        yield _parameter("Last-Event-ID", "header", {"type": "string"}, required=False, about=about)


def _body(operation: Operation, params: Schema) -> Schema:
    """Describe a request's body, which need not repeat what the path says."""
    required = [name for name in params.get("required", []) if name not in operation.path_fields]
    schema = {**params, "required": required} if operation.path_fields else ref(operation.params.__name__)
    return {"required": bool(required), "content": _json(schema)}


def _content(operation: Operation) -> Schema:
    if not operation.streams:
        return _json(result_of(operation))
    data = {"type": "string", "contentMediaType": "application/json", "contentSchema": result_of(operation)}
    return {"text/event-stream": {"schema": {"type": "object", "properties": {"data": data}}}}


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}


def _parameter(name: str, place: str, schema: Schema, *, required: bool, about: str | None = None) -> Schema:
    parameter = {"name": name, "in": place, "required": required, "schema": schema}
    if about:
        parameter["description"] = about
    return parameter


def _never_null(field: Schema) -> Schema:
    """Adapt a field's schema to a query string, which has no null: the parameter is left out instead."""
    if "anyOf" not in field:
        return {key: value for key, value in field.items() if key != "description"}
    (kind,) = (choice for choice in field["anyOf"] if choice != {"type": "null"})
    return dict(kind)
