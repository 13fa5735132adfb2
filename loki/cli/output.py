"""The standard streams: who is at the other end, and what happens when they leave."""

import errno
import io
import os
import signal
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NoReturn, TextIO

from pydantic import BaseModel

from loki.contract.errors import ErrorCode, LokiError
from loki.contract.text import plain

if TYPE_CHECKING:
    from loki.contract.replies import ActionResponse, CleanResponse, InitResponse
    from loki.views.document import Document


def hang_up(*_: object) -> NoReturn:
    """The terminal has gone: the command ends, and the session does not. Shell and kernel may both say so."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.exit(128 + signal.SIGHUP)


def prepare() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def is_screen(stream: TextIO | None = None) -> bool:
    """A terminal that obeys escape codes, with a person in front of it."""
    in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    return (stream or sys.stdout).isatty() and os.environ.get("TERM") not in ("dumb", "unknown") and not in_ci


def is_coloured(stream: TextIO | None = None) -> bool:
    return is_screen(stream) and not os.environ.get("NO_COLOR")


def columns(stream: TextIO | None = None) -> int | None:
    """None where lines may be of any length."""
    return (os.get_terminal_size((stream or sys.stdout).fileno()).columns or 80) if is_screen(stream) else None


def write(text: str, stream: TextIO | None = None, flush: bool = True) -> bool:
    """False if the reader has just gone; from then on the stream leads nowhere."""
    stream = stream or sys.stdout
    try:
        stream.write(text)
        if flush:
            stream.flush()
    except OSError as error:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        if error.errno in (errno.EPIPE, errno.EIO):
            return False
        cause = f"The output could not be written: {error.strerror}."
        raise LokiError(ErrorCode.OPERATION_FAILED, cause, "Send it somewhere else.") from None
    return True


def say(text: str, stream: TextIO | None = None) -> bool:
    return write(plain(text) + "\n", stream)


def stream(lines: Iterable[str], flush: bool) -> None:
    """Until they run out, or the reader leaves."""
    for line in lines:
        if not write(line + "\n", flush=flush):
            return


def show(document: "Document", stream: TextIO | None = None) -> None:
    if width := columns(stream):
        from loki.views.layout import lay_out, paint

        coloured = is_coloured(stream)
        write("".join(paint(row, coloured) + "\n" for row in lay_out(document, width)), stream)
    else:
        from loki.views import piped

        write(piped.text(document), stream)


def tell(message: str, stream: TextIO | None = None) -> None:
    """One of Loki's own messages, which on a terminal wraps between words."""
    from loki.views.document import paragraphs

    show(paragraphs(message), stream) if is_screen(stream) else say(message, stream)


def json(value: BaseModel | Iterable[BaseModel | str]) -> None:
    from pydantic_core import to_json

    indent = 2 if sys.stdout.isatty() else None
    if isinstance(value, BaseModel):
        write(value.model_dump_json(indent=indent) + "\n")
    else:
        write(to_json(list(value), indent=indent).decode() + "\n")


def report(value: BaseModel | Iterable[BaseModel], as_json: bool, view: Callable[[], "Document"]) -> None:
    json(value) if as_json else show(view())


def reply(response: "ActionResponse | CleanResponse | InitResponse", as_json: bool) -> None:
    json(response) if as_json else tell(response.message)
