"""The standard streams: who is at the other end, and what happens when they leave."""

import errno
import io
import os
import signal
import sys
from collections.abc import Iterable
from typing import NoReturn, Protocol, TextIO

from pydantic_core import to_json

from loki.contract.errors import ErrorCode, Exit, LokiError
from loki.contract.text import plain
from loki.views import piped
from loki.views.document import Document, paragraphs


class Reply(Protocol):
    """An operation's answer that has a sentence for the user."""

    message: str


def hang_up(*_: object) -> NoReturn:
    """End the command, but not the session, because the terminal has gone."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the shell and the kernel may both send it
    sys.exit(128 + signal.SIGHUP)


def prepare() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def is_screen(stream: TextIO | None = None) -> bool:
    """Return whether the stream is a terminal that obeys escape codes, with a person in front of it."""
    in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    is_dumb = os.environ.get("TERM") in ("dumb", "unknown")
    return (stream or sys.stdout).isatty() and not is_dumb and not in_ci


def is_coloured(stream: TextIO | None = None) -> bool:
    return is_screen(stream) and not os.environ.get("NO_COLOR")


def columns(stream: TextIO | None = None) -> int | None:
    """Return the width of the screen, or None where lines may be of any length."""
    if not is_screen(stream):
        return None
    return os.get_terminal_size((stream or sys.stdout).fileno()).columns or 80


def write(text: str, stream: TextIO | None = None, flush: bool = True) -> bool:
    """Write text, and return False if the reader has just gone. From then on the stream leads nowhere."""
    stream = stream or sys.stdout
    try:
        stream.write(text)
        if flush:
            stream.flush()
    except OSError as error:
        _give_up(stream, error)
        return False
    return True


def write_bytes(chunks: Iterable[bytes]) -> None:
    """Write bytes to stdout as they are, until they run out or the reader leaves."""
    for chunk in chunks:
        try:
            sys.stdout.buffer.write(chunk)
        except OSError as error:
            _give_up(sys.stdout, error)
            return


def _give_up(stream: TextIO, error: OSError) -> None:
    """Let a stream that has failed lead nowhere. That is an error unless its reader has simply gone."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
    if error.errno not in (errno.EPIPE, errno.EIO):
        cause = f"The output could not be written: {error.strerror}."
        raise LokiError(ErrorCode.OPERATION_FAILED, cause, "Send it somewhere else.") from None


def say(text: str, stream: TextIO | None = None) -> bool:
    """Write a line without its escape codes, and return False if the reader has just gone."""
    return write(plain(text) + "\n", stream)


def stream(lines: Iterable[str], flush: bool) -> None:
    """Write lines to stdout until they run out or the reader leaves."""
    for line in lines:
        if not write(line + "\n", flush=flush):
            return


def follow(lines: Iterable[str], flush: bool) -> int:
    """Stream lines, and return the exit code. Ctrl-C is how a stream is left, so it adds no error to it."""
    try:
        stream(lines, flush)
    except KeyboardInterrupt:
        return Exit.USER
    return Exit.DONE


def show(document: Document, stream: TextIO | None = None) -> None:
    width = columns(stream)
    if not width:
        write(piped.text(document), stream)
        return
    from loki.views.layout import lay_out, paint  # loading Rich would add a quarter to every piped command

    coloured = is_coloured(stream)
    write("".join(paint(row, coloured) + "\n" for row in lay_out(document, width)), stream)


def tell(message: str, stream: TextIO | None = None) -> None:
    """Write one of Loki's own messages, which on a terminal wraps between words."""
    if is_screen(stream):
        show(paragraphs(message), stream)
    else:
        say(message, stream)


def json(value: object) -> None:
    """Write a model, or a list of models, as one JSON value."""
    indent = 2 if sys.stdout.isatty() else None
    write(to_json(value, indent=indent).decode() + "\n")


def json_list(texts: Iterable[str]) -> None:
    """Write strings as one JSON list, without holding more than one of them."""
    margin = "\n  " if sys.stdout.isatty() else ""
    opening = "["
    for text in texts:
        if not write(opening + margin + to_json(text).decode(), flush=False):
            return
        opening = ","
    is_empty = opening == "["
    write("[]\n" if is_empty else margin.rstrip(" ") + "]\n")


def reply(response: Reply, as_json: bool) -> None:
    if as_json:
        json(response)
    else:
        tell(response.message)
