"""Looking at sessions. Nothing here changes one."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from loki.client.base import ClientBase
from loki.contract import requests
from loki.contract.base import now
from loki.contract.errors import LokiError
from loki.contract.session import Overview, ProcessUse, Session, SessionStatusResponse, Task
from loki.contract.status import TaskStatus
from loki.core import public
from loki.operations import observe
from loki.sessions import choosing
from loki.sessions.reading import read
from loki.store import channel
from loki.store.home import all_sessions

if TYPE_CHECKING:
    from loki.contract.conversation import ContextResponse
    from loki.contract.events import Event


class Watching(ClientBase):
    def status(self, session_id: str | None = None, processes: bool = False) -> SessionStatusResponse:
        """`processes` is experimental: it adds each running agent's CPU and memory."""
        files = self._files(session_id)
        status = public.status(read(files), now())
        if session_id is None:
            others = [each for each in choosing.in_play(self._sessions()) if each != files]
            status.others = [public.session(read(each)) for each in others] or None
        if processes:
            uses = channel.ask(files.socket, requests.ProcessesRequest()) or []
            status.agents.processes = [ProcessUse.model_validate(each) for each in uses]
        return status

    def overview(self, session_id: str | None = None) -> Overview:
        """The status with every task."""
        return public.overview(read(self._files(session_id)), now())

    def watch(self, session_id: str | None = None, interval: float = 0.25) -> Iterator[Overview]:
        """An overview after each interval until the session has ended: the same object while nothing changes."""
        return observe.watch(self._files(session_id), interval)

    def tasks(self, session_id: str | None = None, status: TaskStatus | None = None) -> list[Task]:
        """The tasks in file order."""
        state = read(self._files(session_id))
        return [public.task(task, state.session.id) for task in state.tasks if status in (None, task.status)]

    def task(self, task_id: str, session_id: str | None = None) -> Task:
        """One task, with its attempts."""
        state = read(self._files(session_id, task_id))
        return public.task(state.find_task(task_id), state.session.id)

    def logs(
        self,
        task_id: str | None = None,
        session_id: str | None = None,
        follow: bool = False,
        tail: int | None = None,
    ) -> Iterator[str]:
        """Lines of output: of a task, `planner`, `reviewer` or `checks`, or of all. `tail` starts near the end."""
        from loki.operations import follow as following

        naming = None if task_id in following.ROLE_LOGS else task_id
        return following.logs(self._files(session_id, naming), task_id, follow, tail)

    def events(
        self,
        session_id: str | None = None,
        follow: bool = False,
        types: Collection[str] = (),
        after: int = 0,
        tail: int | None = None,
    ) -> Iterator[Event]:
        """Events with an id above `after`. A type is `task:failed`, or `task` for all of that noun.

        `follow` goes on until the session has ended. `tail` looks at only that many of the latest.
        """
        from loki.operations import follow as following

        return following.events(self._files(session_id), follow, types, after, tail)

    def sessions(self, everywhere: bool = False) -> list[Session]:
        """This repository's sessions, or those of all, the latest first."""
        found = []
        for files in all_sessions() if everywhere else self._sessions().sessions():
            with suppress(LokiError):  # `status` on one that cannot be read says why
                found.append(public.session(read(files)))
        if everywhere:
            found.sort(key=lambda session: session.updated_at, reverse=True)
        return found

    def in_play(self) -> list[Session]:
        """The sessions that a command without an id could mean: the latest and those beside it, until merged."""
        return [public.session(read(files)) for files in choosing.in_play(self._sessions())]

    def context(self, session_id: str | None = None) -> ContextResponse:
        """Exactly what the next agent will be told."""
        from loki.operations.context import context

        return context(self._files(session_id))
