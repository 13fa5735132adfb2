"""YAML with every scalar as the text that was written, so that `no`, `010` and dates stay what they look like.

It is built from the parser's events: that way depth and aliases are bounded before they cost anything.
"""

import re
from typing import Any

import yaml

from loki.contract.plan import MAX_SPEC_BYTES
from loki.contract.text import some
from loki.spec.json_text import Document, Route
from loki.spec.source import Fault, line_at, require_few

_DEEPEST = 50
_NULLS = ("", "~", "null", "Null", "NULL")
_CUT_SHORT = re.compile(r" #\w")
_ODD_SPACE = re.compile(r" +\t|[ -]*+(?:\w++:)?\xa0")
_QUOTE = "Put the text in quotes."


def load(text: str) -> Document:
    try:
        return _Builder(text).document()
    except yaml.MarkedYAMLError as error:
        numbers = [mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark]
        lines = dict(enumerate(text.split("\n"), 1))
        if lines.get(numbers[0], "").startswith("\t"):  # YAML forbids it, but a tab for each level is not ambiguous
            return load(re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), text))
        for number in [*numbers, *range(numbers[0], 0, -1)]:  # the parser may stumble only some lines later
            if _ODD_SPACE.match(lines.get(number, "")):
                raise Fault("YAML has a tab or a no-break space for a space", number, "Use plain spaces.") from None
        context = f" ({error.context} from line {numbers[-1]})" if error.context else ""
        step = "Correct the file. Text with a colon or a leading sign needs quotes."
        raise Fault(f"the YAML is broken: {error.problem}{context}", numbers[0], step) from None
    except yaml.reader.ReaderError as error:
        raise Fault("YAML cannot hold control characters", line_at(text, text.find(chr(error.character)))) from None


def _line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


class _Builder:
    """Builds plain data from the events of one text, and counts its size with the aliases expanded."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._lines: dict[Route, int] = {}
        self._size = 0
        self._cut: list[str] = []

    def document(self) -> Document:
        value = None
        for event in self._events:
            found = self._value(event, ()) if isinstance(event, yaml.NodeEvent) else None
            if found is None:
                continue
            if value is not None:
                raise Fault("a second YAML document starts here", self._lines[()], "Join the two.")
            value = found
        document = Document(value, self._line)
        if self._cut:
            cause = f"YAML takes ` #` for the start of a comment, which ends the text on line {some(self._cut)}."
            document.notices.append(f"{cause} {_QUOTE}")
        return document

    def _line(self, route: Route) -> int | None:
        while route and route not in self._lines:
            route = route[:-1]
        return self._lines.get(route)

    def _value(self, event: Any, route: Route) -> Any:
        line = _line_of(event)
        size_before = self._size
        self._lines[route] = line
        if len(route) > _DEEPEST:
            raise Fault("it is nested too deeply", line, "Flatten it.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise Fault(f"`*{event.anchor}` names no finished anchor", line, _QUOTE)
            value, size = self._anchors[event.anchor]
            self._grow(size, line)
            return value
        if event.tag and not re.fullmatch(r"tag:yaml\.org,2002:(?:str|int|float|bool|seq|map)", event.tag):
            raise Fault(f"YAML takes `{event.tag}` for a tag", line, _QUOTE)
        self._grow(2 + len(getattr(event, "value", "")), line)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, line)
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(route)
        else:
            value = self._sequence(route)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size_before)
        return value

    def _sequence(self, route: Route) -> list[Any]:
        values: list[Any] = []
        for event in self._events:
            if isinstance(event, yaml.SequenceEndEvent):
                break
            values.append(self._value(event, (*route, len(values))))
            if route in ((), ("tasks",)):
                require_few(len(values))
        return values

    def _scalar(self, event: Any, line: int) -> str | None:
        if event.style or event.tag:
            return str(event.value)
        if event.value and _CUT_SHORT.match(self._text, event.end_mark.index):
            self._cut.append(str(line))
        return None if event.value in _NULLS else str(event.value)

    def _mapping(self, route: Route) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for event in self._events:
            if isinstance(event, yaml.MappingEndEvent):
                break
            line = _line_of(event)
            if not isinstance(event, yaml.ScalarEvent):
                raise Fault("a key must be text", line, _QUOTE)
            key = event.value
            if key in own:
                raise Fault(f"the key `{key}` is given twice", line, "Remove one, or start the new task with `- `.")
            self._grow(len(key), line)
            own[key] = self._value(next(self._events), (*route, key))
            self._lines[*route, key] = line
        bases = own.pop("<<", [])
        if not isinstance(bases, list):
            bases = [bases]
        for base in bases:
            if not isinstance(base, dict):
                raise Fault("`<<` can only merge a mapping", self._lines[*route, "<<"])
            own |= {key: value for key, value in base.items() if key not in own}
        return own

    def _grow(self, size: int, line: int) -> None:
        self._size += size
        if self._size > MAX_SPEC_BYTES:
            raise Fault("the YAML expands beyond the limit of 5 MB", line, "Use fewer aliases.")
