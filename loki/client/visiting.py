"""Working in a session's files yourself."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from loki.client.base import ClientBase

if TYPE_CHECKING:
    from loki.operations.visiting import Visit


class Visiting(ClientBase):
    def shell(
        self, task_id: str | None = None, session_id: str | None = None, sandbox: bool | None = None
    ) -> AbstractContextManager[Visit]:
        """Borrow a copy of the result, or a task's own files, with setup done. Run what you like in `.path`."""
        from loki.operations.visiting import visit

        files = self._files(session_id) if task_id is None else self._chosen(session_id, naming=task_id)
        return visit(files, task_id, attach=False, sandbox=sandbox)

    def attach(
        self, task_id: str, session_id: str | None = None, sandbox: bool | None = None
    ) -> AbstractContextManager[Visit]:
        """Borrow a task's files together with its conversation, which `.argv` opens."""
        from loki.operations.visiting import visit

        return visit(self._chosen(session_id, naming=task_id), task_id, attach=True, sandbox=sandbox)
