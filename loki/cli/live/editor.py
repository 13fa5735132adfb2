"""Edits the line in which the user types a note or an answer, with the keys of a shell."""

from collections.abc import Callable

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.keys import Keys

from loki.cli.live.keyboard import Key, alt
from loki.contract.text import plain
from loki.views.live.viewer import Question

Reach = Callable[[Document], int]
"""Gives the distance from the cursor to a place in the text, which is negative if the place is before it."""


def _letter_before(text: Document) -> int:
    return -1 if text.text_before_cursor else 0


def _letter_after(text: Document) -> int:
    return 1 if text.text_after_cursor else 0


def _word_before(text: Document) -> int:
    return text.find_start_of_previous_word(WORD=True) or _start(text)


def _word_after(text: Document) -> int:
    return text.find_next_word_ending(include_current_position=True, WORD=True) or _end(text)


def _start(text: Document) -> int:
    return text.get_start_of_document_position()


def _end(text: Document) -> int:
    return text.get_end_of_document_position()


_MOVES: dict[str, Reach] = {
    Keys.Left: _letter_before,
    Keys.Right: _letter_after,
    Keys.ControlLeft: _word_before,
    alt(Keys.Left): _word_before,
    alt("b"): _word_before,
    Keys.ControlRight: _word_after,
    alt(Keys.Right): _word_after,
    alt("f"): _word_after,
    Keys.Home: _start,
    Keys.ControlA: _start,
    Keys.End: _end,
    Keys.ControlE: _end,
}
_DELETIONS: dict[str, Reach] = {
    Keys.Backspace: _letter_before,
    Keys.Delete: _letter_after,
    Keys.ControlW: _word_before,
    alt(Keys.Backspace): _word_before,
    alt("d"): _word_after,
    Keys.ControlU: _start,
    Keys.ControlK: _end,
}
_NEW_LINE = (alt(Keys.Enter), alt(Keys.ControlJ))


class Editor:
    def __init__(self, label: str, send: Callable[[str], None]) -> None:
        self._label = label
        self._send = send
        self._buffer = Buffer()

    @property
    def question(self) -> Question:
        text = self._buffer.document
        return Question(self._label, text.text_before_cursor, text.text_after_cursor)

    def submit(self) -> None:
        if self._buffer.text.strip():
            self._send(self._buffer.text)

    def press(self, key: Key) -> None:
        """Apply a key to the text. A key that means nothing here changes nothing."""
        buffer = self._buffer
        if key.name in _MOVES:
            buffer.cursor_position += _MOVES[key.name](buffer.document)
        elif key.name in _DELETIONS:
            distance = _DELETIONS[key.name](buffer.document)
            if distance < 0:
                buffer.delete_before_cursor(-distance)
            else:
                buffer.delete(distance)
        elif key.name in _NEW_LINE:
            buffer.insert_text("\n")
        else:
            buffer.insert_text(plain(key.text))
