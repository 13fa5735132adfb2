"""The one door: every operation, typed. The CLI, the HTTP server and Python programs all call it.

Each method imports what it needs, so that a quick command stays quick.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError

from loki.contract import requests
from loki.contract.base import Input, now
from loki.contract.errors import LokiError, invalid
from loki.contract.replies import ActionResponse, InjectInputResponse
from loki.contract.session import Overview, ProcessUse, Session, SessionStatusResponse, Task
from loki.contract.status import Provider, TaskStatus
from loki.contract.text import plain
from loki.contract.validation import explain
from loki.core import public
from loki.operations import observe, steering
from loki.repository.repo import Repo
from loki.sessions.finding import sessions_of
from loki.sessions.reading import read
from loki.store import channel
from loki.store.home import RepoSessions, SessionFiles, all_sessions

if TYPE_CHECKING:
    from loki.contract.conversation import ContextResponse
    from loki.contract.events import Event
    from loki.contract.plan import Preview, TaskFile
    from loki.contract.replies import (
        CleanResponse,
        DiffResponse,
        HealthResponse,
        InitResponse,
        StartSessionResponse,
    )
    from loki.contract.report import Report
    from loki.contract.requests import StartOptions
    from loki.operations.starting import Starter
    from loki.repository.changes import Changes

MAX_INPUT_CHARS = 100_000

R = TypeVar("R", bound=Input)


class Client:
    """Drives the sessions of the repository around `cwd`. Every failure is a `LokiError`.

    A `session_id` is an id or a unique prefix; None is the repository's latest session.
    """

    def __init__(self, cwd: str | Path | None = None) -> None:
        self.cwd = Path(cwd or ".").resolve()
        if not self.cwd.is_dir():
            raise invalid(f"{self.cwd} is not a folder.", "Give the project's folder.")
        self._found: Repo | None = None
        self._born = time.monotonic()

    @property
    def root(self) -> Path:
        """The top of the checkout."""
        return self._repo().root

    # Running

    def start(
        self,
        prd_path: str | Path | None = None,
        provider: Provider | None = None,
        options: StartOptions | None = None,
        *,
        spec: bytes | None = None,
    ) -> StartSessionResponse:
        """Start a session in the background; `wait` blocks until it ends. `spec` stands in for a file."""
        return self._starter(provider, options).start(prd_path, spec)

    def preview(
        self,
        prd_path: str | Path | None = None,
        options: StartOptions | None = None,
        *,
        spec: bytes | None = None,
    ) -> Preview:
        """How a spec is read and what would run. Starts nothing and writes nothing."""
        starter = self._starter(None, options)
        starter.options.dry_run = True
        found = starter.start(prd_path, spec).preview
        assert found
        return found

    def plan(
        self,
        prd_path: str | Path | None,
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
        return self._starter(provider, options).resume(self._files(session_id))

    def prompt(
        self,
        text: str,
        session_id: str | None = None,
        provider: Provider | None = None,
        options: StartOptions | None = None,
    ) -> StartSessionResponse:
        """Add a follow-up to a session, or start a session for it: with `new`, or if the repository has none."""
        text = _words(text)
        exists = not (options and options.new) and (session_id is not None or self._sessions().sessions())
        return self._starter(provider, options).prompt(self._files(session_id) if exists else None, text)

    def wait(self, session_id: str | None = None) -> SessionStatusResponse:
        """Block until the session has ended."""
        files = self._files(session_id)
        observe.await_end(files)
        return public.status(read(files), now())

    # Steering

    def inject(
        self,
        input: str,
        session_id: str | None = None,
        context: str | None = None,
        task_id: str | None = None,
        wait: bool = False,
    ) -> InjectInputResponse:
        """Store a note and hand it to the agents. With `task_id` it is for that task, and answers its question."""
        text = _words(input)
        context = _words(context) if context and context.strip() else None
        files = self._files(session_id)
        fields = {"session_id": files.id, "input": text, "context": context, "task_id": task_id, "wait": wait}
        return InjectInputResponse.model_validate(steering.send(files, _request(requests.InjectInputRequest, **fields)))

    def pause(self, session_id: str | None = None, drain: bool = False) -> ActionResponse:
        """Freeze every process at once or, with `drain`, let running tasks land and start no more."""
        return self._steer(session_id, requests.PauseRequest, drain=drain)

    def stop(self, session_id: str | None = None) -> ActionResponse:
        """Returns when every process is gone. All work is kept."""
        reply = self._steer(session_id, requests.StopRequest)
        reply.status = self.wait(reply.session_id).session.status
        return reply

    def retry(
        self, task_id: str | None = None, session_id: str | None = None, check: str | None = None
    ) -> ActionResponse:
        """Reopen a failed task, or all of them, with their dependents. `check` replaces the task's own."""
        return self._steer(
            session_id, requests.LocalRetryRequest, task_id=task_id, check=_words(check) if check else None
        )

    def skip(self, task_id: str, session_id: str | None = None) -> ActionResponse:
        """Drop a task. What depends on it goes on."""
        return self._steer(session_id, requests.SkipRequest, task_id=task_id)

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

    # Watching

    def status(self, session_id: str | None = None, processes: bool = False) -> SessionStatusResponse:
        """`processes` is experimental: it adds each running agent's CPU and memory."""
        files = self._files(session_id)
        status = public.status(read(files), now())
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
        state = read(self._files(session_id))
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

        return following.logs(self._files(session_id), task_id, follow, tail)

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

    def context(self, session_id: str | None = None) -> ContextResponse:
        """Exactly what the next agent will be told."""
        from loki.operations.context import context

        return context(self._files(session_id))

    def health(self) -> HealthResponse:
        """Probe every provider, git and the fence, at no cost."""
        from loki.operations import health

        return health.examine(self.cwd, time.monotonic() - self._born)

    def init(self) -> InitResponse:
        """Write a `loki.toml` and a PRD outline at the top of the checkout, where there is none."""
        from loki.operations import scaffold

        return scaffold.write(self.root)

    # The result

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

        return results.merge(self._files(session_id), self._repo())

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

    def _repo(self) -> Repo:
        if not self._found or not self._found.git_dir.exists():  # until there is one, look again
            self._found = Repo.find(self.cwd)
        return self._found

    def _sessions(self) -> RepoSessions:
        return sessions_of(self._repo())

    def _files(self, session_id: str | None) -> SessionFiles:
        return self._sessions().find(session_id)

    def _starter(self, provider: Provider | None, options: StartOptions | None) -> Starter:
        from loki.operations.starting import Starter

        self._sessions()  # those of a repository that has moved are found before a new one hides them
        return Starter(self.cwd, self._repo(), provider, options)

    def _steer(self, session_id: str | None, kind: type[requests.Steering], **fields: Any) -> ActionResponse:
        return ActionResponse.model_validate(steering.send(self._files(session_id), _request(kind, **fields)))


def _request(kind: type[R], **fields: Any) -> R:
    try:
        return kind(**fields)
    except ValidationError as error:
        raise invalid(f"The request is not valid: {explain(error, kind)}.", "Correct it and try again.") from None


def _words(text: str) -> str:
    if len(text) > MAX_INPUT_CHARS:
        raise invalid(f"The text is longer than {MAX_INPUT_CHARS:,} characters.", "Put it in a file and name the file.")
    text = plain(text).removeprefix("\ufeff").strip()
    if not text:
        raise invalid("The text is blank.", "Say what the agents should know or do.")
    return text
