"""JSON and JSON Lines as plain data that can say on which line each part stands.

Comments and trailing commas are allowed. Numbers stay text, so that `1.10` remains the id that the author wrote.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from loki.spec.source import Fault, line_at

Route = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"(?P<string>{_STRING})|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"(?P<string>{_STRING})|,(?=\s*+[]}}])")
_TOKEN = re.compile(rf'{_STRING}|[][{{}},:]|[^][{{}},:\s"]++')
_ESCAPE = re.compile(r"\\(?:ud[89ab]..\\ud[c-f]..|(?P<half>ud[89a-f])|.)", re.I)
_NOT_SPACE = re.compile(r"\S")


@dataclass
class Document:
    value: Any
    line: Callable[[Route], int | None]
    """Where a value starts or, if it is missing, what should hold it."""
    notices: list[str] = field(default_factory=list)


def load(text: str, is_lines: bool) -> Document:
    """Several values in a row make a list, as does a single entry if the file `is_lines`."""
    text = _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text))
    for escape in _ESCAPE.finditer(text):
        if escape["half"]:
            raise Fault("a `\\u` escape is only half of a character", line_at(text, escape.start()))
    values = _decode_all(text)
    is_list = len(values) != 1 or (is_lines and not isinstance(values[0], list))

    def line(wanted: Route) -> int | None:
        if not is_list:
            wanted = (0, *wanted)
        offsets = [offset for route, offset in _positions(text) if route == wanted[: len(route)]]
        return line_at(text, max(offsets, default=0))

    return Document(values if is_list else values[0], line)


def _blank(match: re.Match[str]) -> str:
    """Spaces in place of all but a string, so that lines and columns stay true."""
    return match["string"] or re.sub(r"[^\n]", " ", match[0])


class _RepeatedKey(Exception):
    pass


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise _RepeatedKey
    return found


def _decode_all(text: str) -> list[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_mapping, parse_int=str, parse_float=str, parse_constant=str)
    values = []
    end = 0
    try:
        while start := _NOT_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        cause = error.msg.lower().removesuffix(" at").removesuffix(" starting")
        raise Fault(f"the JSON is broken at column {error.colno}: {cause}", error.lineno) from None
    except _RepeatedKey:
        raise _repeated_key(text) from None
    return values


def _repeated_key(text: str) -> Fault:
    seen = set()
    for route, offset in _positions(text):
        if route in seen:
            return Fault(f"the key `{route[-1]}` is given twice", line_at(text, offset))
        seen.add(route)
    raise AssertionError("the parser saw a repeated key")


def _positions(text: str) -> Iterator[tuple[Route, int]]:
    """The route and offset of each value in valid JSON. A route starts with the number of its top-level value."""
    top_level = -1
    route: list[str | int] = []
    previous = ""
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token in ("]", "}"):
            route.pop()
        elif token == ",":
            route[-1] = route[-1] + 1 if isinstance(route[-1], int) else ""
        elif route and isinstance(route[-1], str) and previous in ("{", ","):
            route[-1] = json.loads(token)
        elif token != ":":
            if not route:
                top_level += 1
            yield (top_level, *route), match.start()
            if token == "[":
                route.append(0)
            elif token == "{":
                route.append("")
        previous = token
