"""Single messages: notices, errors and events."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from loki.contract.errors import LokiError
from loki.contract.text import one_line
from loki.views.document import Document, Span, paragraphs

if TYPE_CHECKING:
    from loki.contract.events import Event

_NOISE = ("agent:spawned", "agent:output", "agent:completed", "check:passed")
_WORDING = {"session:warned": "warning: {}", "task:retried": "{} Trying again."}


def plainly(texts: Iterable[str]) -> Document:
    return [block for text in texts for block in paragraphs(text)]


def failure(error: LokiError) -> Document:
    return [*paragraphs(error.cause, Span("error:", "bold red")), *paragraphs(error.next_step, Span(" next:", "bold"))]


def event_line(event: "Event", verbose: bool) -> str | None:
    is_retold = event.type == "check:failed" and event.data.task_id  # by the task's own event
    if (event.type in _NOISE or is_retold) and not verbose:
        return None
    text = _WORDING.get(event.type, "{}").format(one_line(event.data.message, 1000))
    return f"{event.timestamp.astimezone():%H:%M:%S} {text}"
