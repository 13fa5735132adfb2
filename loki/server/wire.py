"""From a request to an operation's parameters, and from a result or an error to a response."""

import codecs
from collections.abc import Iterator
from typing import Any, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from loki.contract.base import EXPERIMENTAL, Input
from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.http import OPT_IN, STATUSES
from loki.contract.operations import Operation
from loki.contract.text import one_line
from loki.contract.validation import explain
from loki.store.failures import as_user_error

MAX_BODY_BYTES = 1024 * 1024


def opted_in(request: Request) -> bool:
    return request.headers.get(OPT_IN, "").lower() == "true"


async def given(operation: Operation, request: Request) -> dict[str, Any]:
    """The query of a GET, or the body of anything else. No body is an empty object."""
    if operation.experimental and not opted_in(request):
        raise _experimental(operation.id)
    if operation.method == "GET":
        return _query(operation, request)
    if request.query_params:
        raise invalid(f"{operation.method} takes no query string.", "Put the parameters in the JSON body.")
    body = (await _body(request)).removeprefix(codecs.BOM_UTF8)
    try:
        values = from_json(body.strip() or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise invalid(f"The body is not JSON: {error}.", "Send a JSON object in UTF-8.") from None
    if not isinstance(values, dict):
        raise invalid("The body is not a JSON object.", "Send one, or no body.")
    return values


def parameters(operation: Operation, values: dict[str, Any], experimental: bool) -> Input:
    model = operation.params
    try:
        if operation.method == "GET":
            params = model.model_validate(values)
        else:
            params = model.model_validate_json(to_json(values), strict=True)
    except ValidationError as error:
        cause = f"The request is not valid: {one_line(explain(error, model), 1000)}."
        raise invalid(cause, f"See `{model.__name__}` in `loki schema json`.") from None
    if not experimental and (marked := next(_marked(params), None)):
        raise _experimental(to_camel(marked[1]))
    return params


def encode(result: object, experimental: bool) -> bytes:
    if not experimental:
        for model, name in _marked(result):
            setattr(model, name, None)
    return to_json(result)


def reply(body: bytes, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(body, status, {"Cache-Control": "no-store", **(headers or {})}, "application/json")


def failure(error: Exception, headers: dict[str, str] | None = None) -> Response:
    known = as_user_error(error)
    if known.code is ErrorCode.UNAUTHORIZED:
        headers = {"WWW-Authenticate": "Bearer"}
    return reply(to_json(known.error), STATUSES[known.code], headers)


def _query(operation: Operation, request: Request) -> dict[str, Any]:
    """A list is a repeated parameter, or one with commas."""
    fields = operation.params.model_fields
    lists = [field.alias for field in fields.values() if get_origin(field.annotation) is list]
    values: dict[str, Any] = {}
    for name, value in request.query_params.multi_items():
        if name in lists:
            values.setdefault(name, []).extend(value.split(","))
        elif values.setdefault(name, value) != value:
            raise invalid(f"`{one_line(name, 40)}` is given twice.", "Give it once.")
    return values


async def _body(request: Request) -> bytes:
    body, announced = bytearray(), int(request.headers.get("content-length", 0))
    chunks = request.stream()
    try:
        while max(announced, len(body)) <= MAX_BODY_BYTES:
            if (chunk := await anext(chunks, None)) is None:
                return bytes(body)
            body += chunk
    except ClientDisconnect:
        raise invalid("The body broke off.", "Send it again.") from None
    cause = f"The body is larger than {MAX_BODY_BYTES:,} bytes."
    raise LokiError(ErrorCode.BODY_TOO_LARGE, cause, "Put long text in a file and name the file.")


def _marked(value: object) -> Iterator[tuple[BaseModel, str]]:
    """The experimental fields that have a value, at any depth."""
    if isinstance(value, list):
        for each in value:
            yield from _marked(each)
    elif isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            inner, extra = getattr(value, name), field.json_schema_extra
            if inner is not None and isinstance(extra, dict) and extra.get(EXPERIMENTAL):
                yield value, name
            elif isinstance(inner, list | BaseModel):
                yield from _marked(inner)


def _experimental(name: str) -> LokiError:
    return LokiError(ErrorCode.FORBIDDEN, f"`{name}` is experimental.", f"Send `{OPT_IN}: true` to use it.")
