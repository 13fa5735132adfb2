"""Reading a session's result, and taking it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loki.client.base import ClientBase
from loki.contract.replies import ActionResponse
from loki.sessions import choosing
from loki.store.home import all_sessions

if TYPE_CHECKING:
    from loki.contract.replies import CleanResponse, DiffResponse
    from loki.contract.report import Report
    from loki.repository.changes import Changes


class Results(ClientBase):
    def diff(self, session_id: str | None = None, task_id: str | None = None, stat_only: bool = False) -> DiffResponse:
        """What the session's branch changes, or one task. With `stat_only`, the patch is left empty."""
        from loki.operations import results

        return results.diff(self._files(session_id), task_id, stat_only)

    def patch(self, session_id: str | None = None, task_id: str | None = None) -> bytes:
        """The same for `git apply`: byte for byte, with binary files."""
        return b"".join(self.changes(session_id, task_id).exact())

    def changes(self, session_id: str | None = None, task_id: str | None = None) -> Changes:
        """The same as a stream, for changes too large to hold."""
        from loki.operations import results

        return results.changes(self._files(session_id), task_id)

    def merge(self, session_id: str | None = None) -> ActionResponse:
        """Bring the result into the current branch, or change nothing and say why."""
        from loki.operations import results

        return results.merge(self._chosen(session_id, choosing.has_ended), self._repo())

    def report(self, session_id: str | None = None) -> Report:
        """What was built, proved, spent and left open."""
        from loki.operations import results

        return results.report(self._files(session_id))

    def clean(self, session_id: str | None = None, everywhere: bool = False) -> CleanResponse:
        """Remove the worktrees and logs of one ended session, or of all. Unmerged work stays in git."""
        from loki.operations import cleaning

        if session_id is not None:
            return cleaning.clean([self._files(session_id)], named=True)
        return cleaning.clean(all_sessions() if everywhere else self._sessions().sessions(), named=False)
