"""From an HTTP request to JSON values, and from JSON or an error to an HTTP response."""

import codecs
from typing import Any, get_origin

from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.http import OPT_IN, STATUSES
from loki.contract.operations import Operation
from loki.contract.text import one_line
from loki.gateway.messages import Caller
from loki.store.failures import as_user_error

MAX_BODY_BYTES = 1024 * 1024


def caller_of(request: Request) -> Caller:
    opted_in = request.headers.get(OPT_IN, "").lower() == "true"
    return Caller(experimental=opted_in, how_to_opt_in=f"Send `{OPT_IN}: true` to use it.")


async def values_of(request: Request, operation: Operation) -> dict[str, Any]:
    """Read the query of a GET, or the body of any other method. No body counts as an empty object."""
    if operation.method == "GET":
        return _query(request, operation)
    if request.query_params:
        raise invalid(f"{operation.method} takes no query string.", "Put the parameters in the JSON body.")
    body = await _body(request)
    try:
        values = from_json(body.removeprefix(codecs.BOM_UTF8).strip() or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise invalid(f"The body is not JSON: {error}.", "Send a JSON object in UTF-8.") from None
    if not isinstance(values, dict):
        raise invalid("The body is not a JSON object.", "Send one, or no body.")
    return values


def reply(body: bytes, status: int = 200) -> Response:
    return Response(body, status, {"Cache-Control": "no-store"}, "application/json")


def failure(error: Exception) -> Response:
    known = as_user_error(error)
    response = reply(to_json(known.error), STATUSES[known.code])
    if known.code is ErrorCode.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _query(request: Request, operation: Operation) -> dict[str, Any]:
    """In a query, a list is a repeated parameter or one with commas."""
    fields = operation.params.model_fields.values()
    lists = [field.alias for field in fields if get_origin(field.annotation) is list]
    values: dict[str, Any] = {}
    for name, value in request.query_params.multi_items():
        if name in lists:
            values.setdefault(name, []).extend(value.split(","))
        elif name in values and values[name] != value:
            raise invalid(f"`{one_line(name, 40)}` is given twice.", "Give it once.")
        else:
            values[name] = value
    return values


async def _body(request: Request) -> bytes:
    """Read the body. One that is too large is refused before it has all come."""
    _require_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            _require_size(len(body))
    except ClientDisconnect:
        raise invalid("The body broke off.", "Send it again.") from None
    return bytes(body)


def _require_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise LokiError(
            ErrorCode.BODY_TOO_LARGE,
            f"The body is larger than {MAX_BODY_BYTES:,} bytes.",
            "Put long text in a file and name the file.",
        )
