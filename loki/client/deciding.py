"""The user's say: on a plan before the work, and on a task after it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loki.client.base import ClientBase, request_of
from loki.contract import requests
from loki.sessions import choosing

if TYPE_CHECKING:
    from loki.contract.pending_plan import PendingPlan
    from loki.contract.replies import ActionResponse, StartSessionResponse, UndoResponse
    from loki.contract.requests import StartOptions


class Deciding(ClientBase):
    def pending_plan(self, session_id: str | None = None) -> PendingPlan:
        """The plan that waits for approval, with an estimate of its time and cost."""
        from loki.operations import approving

        return approving.pending_plan(self._chosen(session_id, choosing.has_stopped))

    def plan_text(self, session_id: str | None = None) -> str:
        """That plan as a task file in YAML, to change and give to `edit_plan`."""
        from loki.operations import approving

        return approving.as_text(self._chosen(session_id, choosing.has_stopped))

    def edit_plan(self, text: str, session_id: str | None = None) -> ActionResponse:
        """Replace the plan that waits for approval with a task file. It still needs `approve`."""
        from loki.operations import approving

        return approving.edit(self._chosen(session_id, choosing.has_stopped), text)

    def approve(self, session_id: str | None = None, options: StartOptions | None = None) -> StartSessionResponse:
        """Approve the plan, and start the work in the background."""
        files = self._chosen(session_id, choosing.has_stopped)
        return self._starter(None, options).approve(files)

    def undo(
        self, task_id: str, session_id: str | None = None, dry_run: bool = False, *, sandbox: bool | None = None
    ) -> UndoResponse:
        """Take a landed task out again, as a checked commit. It returns once that is under way."""
        from loki.operations.undoing import undo

        starter = self._starter(None, requests.LocalOptions(sandbox=sandbox))
        files = self._chosen(session_id, naming=task_id)
        return undo(starter, files, request_of(requests.UndoRequest, task_id=task_id), dry_run)
