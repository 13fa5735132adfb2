"""Starting sessions, and waiting for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from loki.client.base import ClientBase, words
from loki.contract.base import now
from loki.contract.session import SessionStatusResponse
from loki.contract.status import Provider
from loki.core import public
from loki.operations import observe
from loki.sessions import choosing
from loki.sessions.reading import read

if TYPE_CHECKING:
    from loki.contract.plan import Preview, TaskFile
    from loki.contract.replies import StartSessionResponse
    from loki.contract.requests import StartOptions


class Running(ClientBase):
    def start(
        self,
        prd_path: str | Path | Sequence[str | Path] | None = None,
        provider: Provider | None = None,
        options: StartOptions | None = None,
        *,
        spec: bytes | None = None,
    ) -> StartSessionResponse:
        """Start a session in the background; `wait` blocks until it ends. `spec` stands in for the files."""
        starter = self._starter(provider, options)
        return starter.start(starter.read(prd_path, spec))

    def preview(
        self,
        prd_path: str | Path | Sequence[str | Path] | None = None,
        options: StartOptions | None = None,
        *,
        spec: bytes | None = None,
    ) -> Preview:
        """How a spec is read and what would run. Starts nothing and writes nothing."""
        starter = self._starter(None, options)
        starter.options.dry_run = True
        found = starter.start(starter.read(prd_path, spec)).preview
        assert found
        return found

    def plan(
        self,
        prd_path: str | Path | Sequence[str | Path] | None,
        out: str | Path,
        provider: Provider | None = None,
        options: StartOptions | None = None,
        *,
        spec: bytes | None = None,
        on_start: Callable[[StartSessionResponse], object] | None = None,
    ) -> TaskFile:
        """Plan only, and write a task file to edit and then start. Blocks; `on_start` is told of the planner."""
        from loki.operations.plan_file import plan

        return plan(self._starter(provider, options), prd_path, spec, self.cwd / out, on_start)

    def resume(
        self,
        session_id: str | None = None,
        provider: Provider | None = None,
        options: StartOptions | None = None,
    ) -> StartSessionResponse:
        """Thaw a paused session, or run an ended one again in the background."""
        return self._starter(provider, options).resume(self._chosen(session_id, choosing.is_unfinished))

    def prompt(
        self,
        text: str,
        session_id: str | None = None,
        provider: Provider | None = None,
        options: StartOptions | None = None,
    ) -> StartSessionResponse:
        """Add a follow-up to a session, or start a session for it: with `new`, or if the repository has none."""
        text = words(text)
        exists = not (options and options.new) and (session_id is not None or self._sessions().sessions())
        return self._starter(provider, options).prompt(self._chosen(session_id) if exists else None, text)

    def wait(self, session_id: str | None = None) -> SessionStatusResponse:
        """Block until the session has ended."""
        files = self._chosen(session_id)
        observe.await_end(files)
        return public.status(read(files), now())
