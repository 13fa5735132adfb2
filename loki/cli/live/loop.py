"""The live view's loop: draw, wait for a key or a change, and act."""

import math
import time
from collections.abc import Sequence
from functools import partial

from loki.cli import output
from loki.cli.live import keymap
from loki.cli.live.bindings import BINDINGS
from loki.cli.live.controls import Controls
from loki.cli.live.inbox import Inbox
from loki.cli.live.keyboard import Key
from loki.cli.live.screen import Screen
from loki.client import Client
from loki.contract.errors import Exit
from loki.contract.session import Overview, Session
from loki.views.live import attention
from loki.views.live.board import steps_in
from loki.views.live.frame import frame
from loki.views.live.viewer import Hint

_CORE_SHARE = 0.02
"""The share of a core that drawing may take. The larger the session, the longer the view rests between pictures."""

_LONGEST_REST = 3.0
_LINES_TO_FIND_STEPS_IN = 200


class LiveView:
    """Shows a session until it ends. In the view that owns the session, Ctrl-C stops it."""

    def __init__(
        self, client: Client, session_id: str, notices: Sequence[str], owns_session: bool, verbose: bool
    ) -> None:
        self._client = client
        self._session_id = session_id
        self._notices = list(notices)
        self._owns_session = owns_session
        self._verbose = verbose
        self._screen = Screen()
        self._inbox = Inbox(self._screen.wake)
        self._controls = Controls(client, session_id, self._screen, self._inbox)
        self._has_ended = False

    def run(self) -> bool:
        """Return True when the session has ended, and False when the user has detached."""
        controls = self._controls
        self._inbox.in_background(self._watch)
        self._inbox.in_background(self._await_end)
        with self._screen.taken(on_suspend=partial(self._inbox.post, controls.suspend)):
            # A note that is being typed outlasts the session, or its rest would be typed into the shell.
            while controls.editor or not (self._has_ended or controls.detached):
                began = time.thread_time()
                self._draw()
                rest = math.ceil((time.thread_time() - began) / _CORE_SHARE)  # in whole seconds, as the clocks are
                for key in self._screen.keys(timeout=min(max(rest, 1), _LONGEST_REST)):
                    self._press(key)
                self._inbox.take_steps()
        controls.finish_calls()  # a note that was sent is stored before the command ends
        if controls.message:
            output.tell(controls.message)
        return self._has_ended

    def _draw(self) -> None:
        controls = self._controls
        overview = controls.overview
        width, height = self._screen.size()
        viewer = controls.viewer(self._hints())
        viewer.notices = self._notices
        viewer.selected = controls.selected
        viewer.pane = controls.reader.pane(overview, controls.task_in_pane, height)
        viewer.zoomed = controls.zoomed
        if controls.helping:
            does = "Stop the session." if self._owns_session else "Leave this view."
            viewer.help = [*keymap.explanations(BINDINGS), Hint("Ctrl-C", does)]
        if self._verbose:
            viewer.steps = steps_in(self._client.logs(None, self._session_id, tail=_LINES_TO_FIND_STEPS_IN), overview)
        self._screen.draw(frame(overview, viewer, width, height), attention.title(overview))

    def _hints(self) -> list[Hint]:
        controls = self._controls
        if not self._screen.has_keys:
            return [Hint("Ctrl-C", "stop" if self._owns_session else "leave")]
        if controls.helping:
            return [Hint("any key", "back")]
        return keymap.hints(BINDINGS, controls)

    def _press(self, key: Key) -> None:
        controls = self._controls
        if controls.take(key):
            return
        if controls.helping:
            controls.helping = False
        else:
            keymap.press(BINDINGS, controls, key.name)

    def _watch(self) -> None:
        """Post each change of the session, and rest after it for as long as the share of a core demands."""
        seen = None
        spent = time.process_time()
        for overview in self._client.watch(self._session_id):
            if overview is not seen:
                self._inbox.post(partial(self._show, overview))
                if seen:
                    time.sleep(min((time.process_time() - spent) / _CORE_SHARE, _LONGEST_REST))
            seen = overview
            spent = time.process_time()

    def _show(self, overview: Overview) -> None:
        if set(attention.needs(overview)) - set(attention.needs(self._controls.overview)):
            self._screen.ring()
        self._controls.overview = overview

    def _await_end(self) -> None:
        for event in self._client.events(self._session_id, follow=True, types=["session:noted"]):
            self._inbox.post(partial(self._notices.append, event.data.message))
        status = self._client.wait(self._session_id)
        self._inbox.post(partial(self._end, status.session))

    def _end(self, session: Session) -> None:
        self._has_ended = True
        if session.exit_code != Exit.USER:  # a user who has stopped it knows
            self._screen.ring()
