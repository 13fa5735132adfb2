"""Single messages: notices, errors and events."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from loki.contract.errors import LokiError
from loki.contract.text import one_line
from loki.views.document import Document, Span, paragraphs

if TYPE_CHECKING:
    from loki.contract.events import Event

_NOISE = ("agent:spawned", "agent:output", "agent:completed", "check:passed")


def plainly(texts: Iterable[str]) -> Document:
    return [block for text in texts for block in paragraphs(text)]


def failure(error: LokiError) -> Document:
    return [*paragraphs(error.cause, Span("error:", "bold red")), *paragraphs(error.next_step, Span(" next:", "bold"))]


def event_line(event: "Event", verbose: bool) -> str | None:
    if event.type in _NOISE and not verbose:
        return None
    warning = "warning: " * (event.type == "session:warned")
    return f"{event.timestamp.astimezone():%H:%M:%S} {warning}{one_line(event.data.message, 1000)}"
