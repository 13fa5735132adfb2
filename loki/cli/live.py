"""The live view's loop: draw, wait for a key or a change, act. Calls that block run in threads, which post back."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue
from threading import Thread

from loki.cli import output
from loki.cli.keyboard import Pasted, edit
from loki.cli.screen import Screen
from loki.client import Client
from loki.contract.errors import LokiError
from loki.contract.replies import ActionResponse
from loki.contract.session import Overview
from loki.contract.status import SessionStatus, TaskStatus
from loki.views import words
from loki.views.dashboard import URGENT
from loki.views.frame import Viewer, frame, steps

_CORE_SHARE = 0.02
_LONGEST_REST = 3.0
_MESSAGE_SECONDS = 6
_SCROLLBACK = 10_000
_LEAPS = {"home": -1000, "page-up": -1, "page-down": 1, "end": 1000}  # in half windows


class Live:
    def __init__(self, client: Client, session_id: str, notices: Sequence[str], owner: bool, verbose: bool) -> None:
        self._client, self._id, self._verbose = client, session_id, verbose
        self._screen, self._overview = Screen(), client.overview(session_id)
        self._viewer = Viewer(self._screen.has_keys, owner, list(notices))
        self._posted: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._ended: bool | None = None
        self._acting: list[Thread] = []
        self._note_for: str | None = None
        self._message_until = 0.0
        self._held: list[str] = []

    def run(self) -> bool:
        """True when the session has ended, False when the user has detached."""
        self._aside(self._watch)
        self._aside(self._await_end)
        with self._screen.taken():
            while self._ended is None or self._viewer.asking:  # or the rest of a note would be typed into the shell
                began = time.thread_time()
                self._draw()
                tick = math.ceil((time.thread_time() - began) / _CORE_SHARE)  # whole seconds, as the clocks show them
                for key in self._screen.keys(timeout=min(max(tick, 1), _LONGEST_REST)):
                    self._press(key)
                self._screen.take_ctrl_c(self._viewer.asking is not None)
                self._take_posts()
        for thread in self._acting:  # a note that was sent is stored before the command ends
            thread.join()
        self._take_posts()
        if self._viewer.message:
            output.tell(self._viewer.message)
        return self._ended

    def _take_posts(self) -> None:
        while not self._posted.empty():
            self._posted.get()()

    def _draw(self) -> None:
        viewer, (width, height) = self._viewer, self._screen.size()
        if time.monotonic() > self._message_until:
            viewer.message = None
        if viewer.log is not None:
            viewer.log = self._log(height)
        elif self._verbose:
            viewer.steps = steps(self._client.logs(None, self._id, tail=200), self._overview)
        self._screen.draw(frame(self._overview, viewer, width, height))

    def _log(self, height: int) -> list[str]:
        """While it is scrolled back it holds still, however much the agent prints."""
        viewer = self._viewer

        def last(count: int) -> list[str]:
            return [each[:2000] for each in self._client.logs(viewer.selected, self._id, tail=count)]

        self._held = (self._held or last(_SCROLLBACK)) if viewer.back else []
        lines = self._held or last(height)
        viewer.back = min(viewer.back, max(len(lines) - height // 2, 0))
        return lines[: len(lines) - viewer.back][-height:]

    def _press(self, key: str) -> None:
        viewer = self._viewer
        if viewer.asking is not None:
            self._type(key)
        elif isinstance(key, Pasted):
            return
        elif viewer.confirming:
            viewer.confirming = False
            if key == "y":
                self._tell("Stopping…")
                self._act(lambda: self._client.stop(self._id), quietly=True)
        elif viewer.helping or key in ("?", "h"):
            viewer.helping = not viewer.helping
        elif key == "i":
            viewer.asking, self._note_for = "Note for all agents", None
        elif key == "a" and (asking := [task.id for task in self._overview.status.active_tasks if task.question]):
            self._note_for = viewer.selected if viewer.selected in asking else asking[0]
            names = words.short_ids(self._overview.tasks, self._screen.size()[0] // 3)
            viewer.asking = f"Answer for {names[self._note_for or '']}"
        elif key == "p":
            paused = self._overview.status.session.status is SessionStatus.PAUSED
            self._act(lambda: (self._client.resume if paused else self._client.pause)(self._id), quietly=True)
        elif key == "s":
            viewer.confirming = True
        elif key in ("d", "q"):
            self._ended = False
        elif key in ("up", "k", "down", "j"):
            self._select(-1 if key in ("up", "k") else 1)
        elif key == "\t":
            self._select_urgent()
        elif key in _LEAPS:
            self._leap(_LEAPS[key] * (self._screen.size()[1] // 2))
        elif key in ("l", "enter") and viewer.log is None:
            running = (task.id for task in self._overview.tasks if task.status is TaskStatus.RUNNING)
            viewer.selected, viewer.log, viewer.back = viewer.selected or next(running, None), [], 0
        elif key in ("l", "enter", "escape"):
            viewer.selected, viewer.log = None if viewer.log is None else viewer.selected, None

    def _type(self, key: str) -> None:
        viewer, text = self._viewer, "".join(self._viewer.typed)
        if isinstance(key, Pasted) or key not in ("enter", "escape"):
            viewer.typed = edit(*viewer.typed, key)
            return
        if key == "enter" and text.strip():
            sending = partial(self._client.inject, text, self._id, task_id=self._note_for)
            self._act(sending, otherwise=f"\nYour note was not stored: {text}")
        viewer.asking, viewer.typed = None, ("", "")

    def _leap(self, rows: int) -> None:
        if self._viewer.log is None:
            self._select(rows, or_urgent=False)
        else:
            self._viewer.back = max(self._viewer.back - rows, 0)

    def _select(self, step: int, or_urgent: bool = True) -> None:
        """With no task selected yet, an arrow starts where the work is."""
        names = [task.id for task in self._overview.tasks]
        if self._viewer.selected in names:
            step += names.index(self._viewer.selected)
        elif or_urgent and self._select_urgent():
            return
        if names:
            self._choose(names[min(max(step, 0), len(names) - 1)])

    def _select_urgent(self) -> bool:
        """The next one, round the list. False if there is none."""
        tasks = self._overview.tasks
        after = next((place + 1 for place, task in enumerate(tasks) if task.id == self._viewer.selected), 0)
        urgent = [task.id for task in tasks[after:] + tasks[:after] if words.standing(task) in URGENT]
        if urgent:
            self._choose(urgent[0])
        return bool(urgent)

    def _choose(self, task_id: str) -> None:
        self._viewer.selected, self._viewer.back, self._held = task_id, 0, []

    def _tell(self, message: str) -> None:
        self._viewer.message, self._message_until = message, time.monotonic() + _MESSAGE_SECONDS

    def _act(self, call: Callable[[], ActionResponse], quietly: bool = False, otherwise: str = "") -> None:
        def act() -> None:
            try:
                message = call().message
                self._post(partial(self._tell, "" if quietly else message))
            except LokiError as error:
                self._post(partial(self._tell, f"{error}{otherwise}"))

        self._acting.append(self._aside(act))

    def _watch(self) -> None:
        """The larger and busier the session, the longer the rest after each change, to keep to a share of a core."""
        seen, spent = None, time.process_time()
        for overview in self._client.watch(self._id):
            if overview is not seen:
                self._post(partial(self._show, overview))
                time.sleep(min((time.process_time() - spent) / _CORE_SHARE, _LONGEST_REST) if seen else 0)
            seen, spent = overview, time.process_time()

    def _show(self, overview: Overview) -> None:
        self._overview = overview

    def _await_end(self) -> None:
        for event in self._client.events(self._id, follow=True, types=["session:noted"]):
            self._post(partial(self._viewer.notices.append, event.data.message))
        self._client.wait(self._id)
        self._post(partial(setattr, self, "_ended", True))

    def _aside(self, work: Callable[[], None]) -> Thread:
        """What it raises is raised in the loop, which puts the terminal back first."""

        def fail(error: Exception) -> None:
            raise error

        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._post(partial(fail, error))

        thread = Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _post(self, step: Callable[[], None]) -> None:
        self._posted.put(step)
        self._screen.wake()
