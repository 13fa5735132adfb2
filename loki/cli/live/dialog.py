"""What every screen of the live view has: a message, a line to type, a question to confirm, and the way out."""

import os
import signal
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from prompt_toolkit.keys import Keys

from loki.cli.live.editor import Editor
from loki.cli.live.keyboard import Key
from loki.cli.live.screen import Screen
from loki.contract.errors import LokiError
from loki.views.live.viewer import Hint, Viewer

_MESSAGE_SECONDS = 6

_SIGNALS: dict[str, signal.Signals] = {
    Keys.ControlC: signal.SIGINT,
    Keys.ControlZ: signal.SIGTSTP,
    Keys.ControlBackslash: signal.SIGQUIT,
}


class Confirmation(NamedTuple):
    question: str
    verb: str
    """What a yes does, in a word."""
    action: Callable[[], None]


class Dialog:
    def __init__(self, screen: Screen) -> None:
        self.detached = False
        self.editor: Editor | None = None
        self.confirmation: Confirmation | None = None
        self._screen = screen
        self._message = ""
        self._message_until = 0.0

    @property
    def message(self) -> str:
        return self._message if time.monotonic() < self._message_until else ""

    def tell(self, message: str) -> None:
        self._message = message
        self._message_until = time.monotonic() + _MESSAGE_SECONDS

    def confirm(self, question: str, verb: str, action: Callable[[], None]) -> None:
        self.confirmation = Confirmation(question, verb, action)

    def hand_over(self, program: Callable[[], object]) -> None:
        """Give the terminal to a program that the user drives, and come back when it returns."""
        try:
            with self._screen.released():
                program()
        except LokiError as error:
            self.tell(str(error))

    def detach(self) -> None:
        self.detached = True

    def suspend(self) -> None:
        self.hand_over(partial(os.kill, os.getpid(), signal.SIGSTOP))

    def viewer(self, hints: list[Hint]) -> Viewer:
        """Return a viewer with the footer filled in. An open question has keys of its own, in place of the `hints`."""
        viewer = Viewer(has_keys=self._screen.has_keys, hints=hints, message=self.message)
        if self.editor:
            viewer.typing = self.editor.question
            viewer.hints = [Hint("Enter", "send"), Hint("Esc", "cancel")]
        elif self.confirmation:
            viewer.confirming = self.confirmation.question
            viewer.hints = [Hint("y", self.confirmation.verb), Hint("n", "cancel")]
        return viewer

    def take(self, key: Key) -> bool:
        """Act on a key that is a signal, a paste, or part of an answer. Return False for any other."""
        editor = self.editor
        confirmation = self.confirmation
        if (editor or confirmation) and key.name in (Keys.Escape, Keys.ControlC):
            self.editor = None
            self.confirmation = None
        elif key.name in _SIGNALS:
            os.killpg(os.getpgrp(), _SIGNALS[key.name])  # as the terminal would outside raw mode
        elif editor and key.name in (Keys.Enter, Keys.ControlJ):
            self.editor = None
            editor.submit()
        elif editor:
            editor.press(key)
        elif confirmation and key.name != Keys.BracketedPaste:
            self.confirmation = None
            if key.name in ("y", "Y"):
                confirmation.action()
        else:
            return key.name == Keys.BracketedPaste
        return True
