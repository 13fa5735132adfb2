"""Single messages: notices, errors and events."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from loki.contract.errors import LokiError
from loki.contract.text import one_line
from loki.views.document import Document, Span, bold, paragraphs

if TYPE_CHECKING:  # every command loads this module, and few need the models of events
    from loki.contract.events import Event

_VERBOSE_ONLY = ("agent:spawned", "agent:output", "agent:completed", "check:passed")


def plainly(texts: Iterable[str]) -> Document:
    document: Document = []
    for text in texts:
        document += paragraphs(text)
    return document


def failure(error: LokiError) -> Document:
    cause = paragraphs(error.cause, Span("error:", "bold red"))
    next_step = paragraphs(error.next_step, bold(" next:"))
    return cause + next_step


def event_line(event: Event, verbose: bool) -> str | None:
    """Return the line that tells a pipe of an event, or None if the event is not worth one."""
    has_a_task_event_too = event.type == "check:failed" and event.data.task_id
    if not verbose and (event.type in _VERBOSE_ONLY or has_a_task_event_too):
        return None
    text = one_line(event.data.message, 1000)
    if event.type == "session:warned":
        text = f"warning: {text}"
    elif event.type == "task:retried":
        text = f"{text} Trying again."
    return f"{event.timestamp.astimezone():%H:%M:%S} {text}"
