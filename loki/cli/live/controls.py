"""What a key of the live view can do: to the view, and through the client to the session."""

from collections.abc import Callable
from functools import partial
from threading import Thread

from loki.cli import visiting
from loki.cli.live.dialog import Dialog
from loki.cli.live.editor import Editor
from loki.cli.live.inbox import Inbox
from loki.cli.live.screen import Screen
from loki.cli.live.tabs import TABS, PaneReader, Tab
from loki.client import Client
from loki.contract.errors import LokiError
from loki.contract.replies import ActionResponse
from loki.contract.session import Task
from loki.contract.status import Provider, SessionStatus, TaskStatus
from loki.contract.text import some
from loki.views import words
from loki.views.dashboard import URGENT
from loki.views.names import short_ids


class Controls(Dialog):
    def __init__(self, client: Client, session_id: str, screen: Screen, inbox: Inbox) -> None:
        super().__init__(screen)
        self.client = client
        self.session_id = session_id
        self.overview = client.overview(session_id)
        self.reader = PaneReader(client, session_id, inbox)
        self.selected: str | None = None
        self.zoomed = False
        self.helping = False
        self._inbox = inbox
        self._calls: list[Thread] = []

    # What the view shows

    @property
    def task(self) -> Task | None:
        """The selected task."""
        return next((task for task in self.overview.tasks if task.id == self.selected), None)

    @property
    def task_in_pane(self) -> Task | None:
        """The selected task or, while there is none, the first that runs."""
        running = (task for task in self.overview.tasks if task.status is TaskStatus.RUNNING)
        return self.task or next(running, None)

    @property
    def asking(self) -> list[str]:
        """The ids of the tasks that wait for an answer."""
        return [task.id for task in self.overview.status.active_tasks if task.question]

    @property
    def is_paused(self) -> bool:
        return self.overview.status.session.status is SessionStatus.PAUSED

    def name_of(self, task_id: str) -> str:
        """Return a task's id, shortened to leave room for a sentence around it."""
        width, _ = self._screen.size()
        return short_ids(self.overview.tasks, width // 3)[task_id]

    # The ways to act on the session

    def call(self, operation: Callable[[], ActionResponse], quietly: bool = False, if_refused: str = "") -> None:
        """Call the client in a thread, and show its answer or its refusal."""

        def work() -> None:
            try:
                answer = operation().message
            except LokiError as error:
                self._inbox.post(partial(self.tell, f"{error}{if_refused}"))
            else:
                self._inbox.post(partial(self.tell, "" if quietly else answer))

        self._calls.append(self._inbox.in_background(work))

    def finish_calls(self) -> None:
        for thread in self._calls:
            thread.join()
        self._inbox.take_steps()

    # Steering

    def write_note(self) -> None:
        self.editor = Editor("Note for all agents", partial(self._inject, None))

    def write_answer(self) -> None:
        task_id = self.selected if self.selected in self.asking else self.asking[0]
        self.editor = Editor(f"Answer for {self.name_of(task_id)}", partial(self._inject, task_id))

    def _inject(self, task_id: str | None, text: str) -> None:
        inject = partial(self.client.inject, text, self.session_id, task_id=task_id)
        self.call(inject, if_refused=f"\nYour note was not stored: {text}")

    def undo(self) -> None:
        """Ask first, and name what depends on the task."""
        assert self.selected
        undo = partial(self.client.undo, self.selected, self.session_id)
        try:
            dependents = undo(dry_run=True).dependents
        except LokiError as error:
            self.tell(str(error))
            return
        consequence = f"These depend on it: {some(dependents, 4)}." if dependents else "No task depends on it."
        self.confirm(f"Undo {self.name_of(self.selected)}? {consequence}", "undo", partial(self.call, undo))

    def accept(self) -> None:
        def send(given: str) -> None:
            self.call(partial(self.client.accept, given.strip(), self.session_id))

        self.editor = Editor("Id of the requirement or task to accept", send)

    def pause_or_resume(self) -> None:
        operation = self.client.resume if self.is_paused else self.client.pause
        self.call(partial(operation, self.session_id), quietly=True)

    def stop(self) -> None:
        def confirmed() -> None:
            self.tell("Stopping…")
            self.call(partial(self.client.stop, self.session_id), quietly=True)

        self.confirm("Stop the session? All work is kept.", "stop", confirmed)

    # Working in the files

    @property
    def can_attach(self) -> bool:
        task = self.task
        if not task or task.agent in (None, Provider.CUSTOM):
            return False
        return task.status not in (TaskStatus.COMPLETED, TaskStatus.SKIPPED)

    def open_shell(self) -> None:
        self._visit(partial(visiting.open_shell, self.client, self.selected, self.session_id))

    def attach(self) -> None:
        assert self.selected
        self._visit(partial(visiting.open_conversation, self.client, self.selected, self.session_id))

    def _visit(self, visit: Callable[[], tuple[int, list[str]]]) -> None:
        def stay() -> None:
            _, outcome = visit()
            self.tell(" ".join(outcome))

        self.hand_over(stay)

    # Looking around

    def show_help(self) -> None:
        self.helping = True

    def step(self, rows: int) -> None:
        """Move the selection up or down. With no task selected yet, it starts where the work is."""
        if not self.task:
            self.select_urgent()
            if self.task:
                return
        self._move_selection(rows)

    def select_urgent(self) -> None:
        """Select the next task that runs, asks or has failed, going round the list."""
        tasks = self.overview.tasks
        after = self._place() + 1 if self.task else 0
        for task in tasks[after:] + tasks[:after]:
            if words.standing(task) in URGENT:
                self.selected = task.id
                return

    def leap(self, half_windows: int) -> None:
        """Scroll the pane if it fills the window, and otherwise the tasks."""
        _, height = self._screen.size()
        rows = half_windows * (height // 2)
        if self.zoomed:
            self.reader.scroll(self.overview, self.task_in_pane, rows, height)
        else:
            self._move_selection(rows)

    def _place(self) -> int:
        return next((place for place, task in enumerate(self.overview.tasks) if task.id == self.selected), 0)

    def _move_selection(self, rows: int) -> None:
        tasks = self.overview.tasks
        if tasks:
            place = min(max(self._place() + rows, 0), len(tasks) - 1)
            self.selected = tasks[place].id

    def turn_tab(self, step: int) -> None:
        place = TABS.index(self.reader.tab_for(self.task_in_pane))
        self.reader.choose(TABS[(place + step) % len(TABS)])

    def is_zoomed_on(self, tab: Tab) -> bool:
        return self.zoomed and self.reader.tab_for(self.task_in_pane) is tab

    def zoom_on(self, tab: Tab) -> None:
        """Fill the window with a tab or, if it does so already, go back."""
        if self.is_zoomed_on(tab):
            self.reader.choose(None)
            self.zoomed = False
            return
        self.reader.choose(tab)
        if not self.zoomed:
            self.toggle_zoom()

    def toggle_zoom(self) -> None:
        self.zoomed = not self.zoomed
        task = self.task_in_pane
        if self.zoomed and task:  # or the pane would turn to another task when this one lands
            self.selected = task.id
        self.reader.rewind()

    def go_back(self) -> None:
        """Leave the full window or, from the board, drop the selection."""
        if self.zoomed:
            self.toggle_zoom()
        else:
            self.selected = None
            self.reader.choose(None)
