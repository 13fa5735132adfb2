"""Reading a session's result, and taking it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from loki.client.base import ClientBase, request_of
from loki.contract.replies import ActionResponse
from loki.contract.requests import LocalOptions
from loki.sessions import choosing
from loki.store.home import all_sessions

if TYPE_CHECKING:
    from loki.contract.events import Event
    from loki.contract.replies import CleanResponse, DiffResponse, PullRequestResponse, VerifyResponse
    from loki.contract.report import Report
    from loki.repository.changes import Changes


class Results(ClientBase):
    def diff(self, session_id: str | None = None, task_id: str | None = None, stat_only: bool = False) -> DiffResponse:
        """What the session's branch changes, or one task. With `stat_only`, the patch is left empty."""
        from loki.operations import results

        return results.diff(self._files(session_id, task_id), task_id, stat_only)

    def patch(self, session_id: str | None = None, task_id: str | None = None) -> bytes:
        """The same for `git apply`: byte for byte, with binary files."""
        return b"".join(self.changes(session_id, task_id).exact())

    def changes(self, session_id: str | None = None, task_id: str | None = None) -> Changes:
        """The same as a stream, for changes too large to hold."""
        from loki.operations import results

        return results.changes(self._files(session_id, task_id), task_id)

    def verify(
        self, session_id: str | None = None, ref: str | None = None, *, sandbox: bool | None = None
    ) -> VerifyResponse:
        """Run the checks and the stored proofs again, on the result or on `ref`. Blocks, and calls no model."""
        from loki.operations import trial

        return trial.verify(self._files(session_id), ref, sandbox)

    def merge(self, session_id: str | None = None, *, sandbox: bool | None = None) -> ActionResponse:
        """Bring the result into the current branch once that very tree has passed, or change nothing and say why."""
        from loki.operations import merging

        return merging.merge(self._chosen(session_id, choosing.has_ended), self._repo(), sandbox)

    def sync(
        self,
        session_id: str | None = None,
        base: str | None = None,
        *,
        sandbox: bool | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> ActionResponse:
        """Bring the target branch's new commits into the session's, checked. Blocks; conflicts go to an agent."""
        from loki.operations import goals

        options = request_of(LocalOptions, base=base, sandbox=sandbox)
        return goals.sync(self._starter(None, options), self._chosen(session_id, choosing.has_ended), on_event)

    def pr(
        self,
        session_id: str | None = None,
        draft: bool = False,
        follow: bool = False,
        *,
        sandbox: bool | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> PullRequestResponse:
        """Open or update the pull request. With `follow` the session then goes on, and `wait` blocks until it ends."""
        from loki.operations import goals

        options = request_of(LocalOptions, pr=True, draft=draft, follow=follow, sandbox=sandbox)
        return goals.pull_request(self._starter(None, options), self._chosen(session_id, choosing.has_ended), on_event)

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
