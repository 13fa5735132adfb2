"""The tabs of the live view's second pane, and the reading of what they show."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice

from loki.cli.live.inbox import Inbox
from loki.client import Client
from loki.contract.errors import LokiError
from loki.contract.session import Overview, Task
from loki.contract.status import TaskStatus
from loki.views.document import Document
from loki.views.live import pane
from loki.views.live.viewer import Pane
from loki.views.requirements import requirements

_SCROLLBACK = 10_000


@dataclass(frozen=True)
class Tab:
    name: str
    read: Callable[[Client, str, Task | None], Document]
    """Gives the content, from a session's id and a task. It runs in a thread."""
    about_task: bool = True
    from_end: bool = False


def _log(client: Client, session_id: str, task: Task | None, lines: int = _SCROLLBACK) -> Document:
    return pane.log(client.logs(task.id if task else None, session_id, tail=lines))


def _diff(client: Client, session_id: str, task: Task | None) -> Document:
    lines = client.changes(session_id, task.id if task else None).lines()
    document = pane.diff(islice(lines, _SCROLLBACK))
    if next(lines, None) is not None:
        document += pane.nothing("There is more, which `loki diff` shows.")
    return document


def _failure(client: Client, session_id: str, task: Task | None) -> Document:
    return pane.failure(task) if task else pane.nothing("Choose a task.")


def _requirements(client: Client, session_id: str, task: Task | None) -> Document:
    return requirements(client.report(session_id)) or pane.nothing("The session has no requirements.")


LOG = Tab("log", _log, from_end=True)
DIFF = Tab("diff", _diff)
FAILURE = Tab("failure", _failure, from_end=True)
REQUIREMENTS = Tab("requirements", _requirements, about_task=False)
TABS = [LOG, DIFF, FAILURE, REQUIREMENTS]

_USUAL_TABS = {TaskStatus.FAILED: FAILURE, TaskStatus.COMPLETED: DIFF}


class PaneReader:
    """Knows which tab is open and how far it is scrolled, and keeps its content fresh."""

    def __init__(self, client: Client, session_id: str, inbox: Inbox) -> None:
        self._client = client
        self._session_id = session_id
        self._inbox = inbox
        self._chosen: Tab | None = None
        self._open: tuple[Tab, str | None] | None = None
        self._content: Document = []
        self._read_for: Task | Overview | None = None
        self._is_reading = False
        self._scrolled = 0

    def tab_for(self, task: Task | None) -> Tab:
        """Return the tab that the user chose or, until then, the one that says most about the task."""
        if self._chosen:
            return self._chosen
        return _USUAL_TABS.get(task.status, LOG) if task else LOG

    def choose(self, tab: Tab | None) -> None:
        self._chosen = tab
        self.rewind()

    def rewind(self) -> None:
        self._scrolled = 0

    def scroll(self, overview: Overview, task: Task | None, down: int, height: int) -> None:
        """Scroll by some lines. A log that is scrolled back holds still, however much the agent prints."""
        self.pane(overview, task, height)  # the key before may have opened another tab, which is not drawn yet
        tab = self.tab_for(task)
        if tab is LOG and not self._scrolled:
            self._content = _log(self._client, self._session_id, task)
        scrolled = self._scrolled - down if tab.from_end else self._scrolled + down
        furthest = len(self._content) - height // 2
        self._scrolled = max(min(scrolled, furthest), 0)

    def pane(self, overview: Overview, task: Task | None, height: int) -> Pane:
        """Return what the pane shows now. Content that may be slow to read arrives in a later picture."""
        tab = self.tab_for(task)
        if not tab.about_task:
            task = None
        task_id = task.id if task else None
        if self._open != (tab, task_id):
            self._open = (tab, task_id)
            self._content = []
            self._read_for = None
            self._scrolled = 0
        if tab is not LOG:
            self._refresh(tab, task, task or overview)
        elif not self._scrolled:  # a log grows without any change to its task, and its end is quick to read
            self._content = _log(self._client, self._session_id, task, height)
        return Pane([each.name for each in TABS], tab.name, task_id, self._content, tab.from_end, self._scrolled)

    def _refresh(self, tab: Tab, task: Task | None, subject: Task | Overview) -> None:
        if self._is_reading or subject == self._read_for:
            return
        self._is_reading = True
        opened = self._open

        def read() -> None:
            try:
                content = tab.read(self._client, self._session_id, task)
            except LokiError as error:
                content = pane.nothing(str(error))
            self._inbox.post(partial(arrive, content))

        def arrive(content: Document) -> None:
            self._is_reading = False
            if self._open == opened:
                self._content = content
                self._read_for = subject
                self._scrolled = min(self._scrolled, max(len(content) - 1, 0))

        self._inbox.in_background(read)
