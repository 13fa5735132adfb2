"""Changing the course of a session."""

from __future__ import annotations

from loki.client.base import ClientBase, request_of, words
from loki.contract import requests
from loki.contract.replies import ActionResponse, InjectInputResponse
from loki.operations import observe, steering
from loki.sessions import choosing
from loki.sessions.reading import read


class Steering(ClientBase):
    def inject(
        self,
        input: str,
        session_id: str | None = None,
        context: str | None = None,
        task_id: str | None = None,
        wait: bool = False,
    ) -> InjectInputResponse:
        """Store a note and hand it to the agents. With `task_id` it is for that task, and answers its question."""
        text = words(input)
        context = words(context) if context and context.strip() else None
        files = self._chosen(session_id, choosing.is_unfinished, task_id)
        fields = {"session_id": files.id, "input": text, "context": context, "task_id": task_id, "wait": wait}
        return InjectInputResponse.model_validate(
            steering.send(files, request_of(requests.InjectInputRequest, **fields))
        )

    def pause(self, session_id: str | None = None, drain: bool = False) -> ActionResponse:
        """Freeze every process at once or, with `drain`, let running tasks land and start no more."""
        return self._steer(session_id, requests.PauseRequest, drain=drain)

    def stop(self, session_id: str | None = None) -> ActionResponse:
        """Returns when every process is gone. All work is kept."""
        reply = self._steer(session_id, requests.StopRequest)
        files = self._files(reply.session_id)
        observe.await_end(files)
        reply.status = read(files).status
        return reply

    def retry(
        self, task_id: str | None = None, session_id: str | None = None, check: str | None = None
    ) -> ActionResponse:
        """Reopen a failed task, or all of them, with their dependents. `check` replaces the task's own."""
        return self._steer(
            session_id, requests.LocalRetryRequest, task_id=task_id, check=words(check) if check else None
        )

    def skip(self, task_id: str, session_id: str | None = None) -> ActionResponse:
        """Drop a task. What depends on it goes on."""
        return self._steer(session_id, requests.SkipRequest, task_id=task_id)

    def accept(self, id: str, session_id: str | None = None) -> ActionResponse:
        """Vouch for a requirement or a flagged change. The report says so."""
        return self._steer(session_id, requests.AcceptRequest, id=id)

    def edit_task(
        self,
        task_id: str,
        session_id: str | None = None,
        title: str | None = None,
        description: str | None = None,
        priority: int | None = None,
        depends_on: list[str] | None = None,
    ) -> ActionResponse:
        """Experimental: change a task that neither runs nor has landed."""
        changes = {"title": title, "description": description, "priority": priority, "depends_on": depends_on}
        return self._steer(session_id, requests.EditTaskRequest, task_id=task_id, **changes)

    def reset(self, session_id: str | None = None) -> ActionResponse:
        """Clear the conversation. The commits stay."""
        return self._steer(session_id, requests.ResetRequest)
