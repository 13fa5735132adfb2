"""JSON and YAML as plain data that can say on which line each part stands.

Numbers stay text, so that `1.10` and `010` remain the ids that the author wrote.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from loki.spec.source import Fault, line_at

Route = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""

_JSON = re.compile(r'\s*+(?:\{\s*+(?:["\'}]|\w+\s*:|/[/*]|\Z)|\[\s*+\{)')
_COMMENTS = r"(?:[ \t]*+(?:#.*)?\n)*+"
_YAML_START = re.compile(rf"{_COMMENTS}(?:---{_COMMENTS})?(?: *+- )? *+[\"']?[\w$-]+[\"']?:\s")
_YAML_TASKS = re.compile(
    rf"^ *+[\"']?(?:tasks|userStories)[\"']?:{_COMMENTS}\s*+(?:\[\s*+[{{\]]|-\s++(?:\{{|[\"']?[a-z]\w*[\"']?:))", re.M
)
_MARKDOWN = re.compile(r"\S\s*\n---[ \t]*\n\s*\S|^```", re.M)
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{},:]|[^][{},:\s"]++')
_ESCAPE = re.compile(r"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f])|.)", re.I)


@dataclass
class Document:
    value: Any
    line: Callable[[Route], int | None]
    """Where a value starts or, if it is missing, what should hold it."""
    notices: list[str] = field(default_factory=list)


def load(text: str, suffix: str) -> Document | None:
    """None for anything else. The suffix only decides what a file of no clear shape was meant to be."""
    is_json, named_yaml = bool(_JSON.match(text)), suffix in (".yaml", ".yml")
    if is_json:
        try:
            return _json(text)
        except Fault:
            if not named_yaml:
                raise
    if named_yaml or (_YAML_START.match(text) and _YAML_TASKS.search(text) and not _MARKDOWN.search(text)):
        from loki.spec import yaml_text

        return yaml_text.load(text)
    return _json(text) if suffix == ".json" else None


def _json(text: str) -> Document:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise _repeated(text)
        return found

    def line(wanted: Route) -> int | None:
        return line_at(text, max(offset for route, offset in _values(text) if route == wanted[: len(route)]))

    try:
        value = json.loads(text, object_pairs_hook=mapping, parse_int=str, parse_float=str, parse_constant=str)
    except json.JSONDecodeError as error:
        comma = text[: error.pos].rstrip().endswith(",") and text[error.pos : error.pos + 1] in ("]", "}")
        cause = "illegal trailing comma" if comma else error.msg.lower().removesuffix(" at").removesuffix(" starting")
        cause = "JSON cannot have comments" if text.startswith(("//", "/*"), error.pos) else cause
        raise Fault(f"the JSON is broken at column {error.colno}: {cause}", error.lineno) from None
    if half := next((each for each in _ESCAPE.finditer(text) if each[1]), None):
        raise Fault("a `\\u` escape is only half of a character", line_at(text, half.start()))
    return Document(value, line)


def _repeated(text: str) -> Fault:
    seen = set()
    for route, offset in _values(text):
        if route in seen:
            return Fault(f"the key `{route[-1]}` is given twice", line_at(text, offset))
        seen.add(route)
    raise AssertionError("the parser saw a repeated key")


def _values(text: str) -> Iterator[tuple[Route, int]]:
    """The route and offset of each value in valid JSON."""
    route: list[str | int] = []
    last = ""
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token in ("]", "}"):
            route.pop()
        elif token == ",":
            route[-1] = route[-1] + 1 if isinstance(route[-1], int) else ""
        elif route and isinstance(route[-1], str) and last in ("{", ","):
            route[-1] = json.loads(token)
        elif token != ":":
            yield tuple(route), match.start()
            if token in ("[", "{"):
                route.append(0 if token == "[" else "")
        last = token
