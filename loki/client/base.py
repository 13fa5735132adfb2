"""What every group of operations shares: the repository, and finding a session in it."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from loki.contract import requests
from loki.contract.base import Input
from loki.contract.errors import invalid
from loki.contract.replies import ActionResponse
from loki.contract.status import Provider
from loki.contract.text import plain
from loki.contract.validation import explain
from loki.operations import steering
from loki.repository.repo import Repo
from loki.sessions import choosing
from loki.sessions.finding import sessions_of
from loki.store.home import RepoSessions, SessionFiles

if TYPE_CHECKING:
    from loki.contract.requests import StartOptions
    from loki.operations.starting import Starter

MAX_INPUT_CHARS = 100_000

_FITS: dict[type[requests.Steering], choosing.Fits] = {
    requests.PauseRequest: choosing.is_live,
    requests.StopRequest: choosing.is_live,
    requests.LocalRetryRequest: choosing.is_unfinished,
    requests.SkipRequest: choosing.is_unfinished,
    requests.EditTaskRequest: choosing.is_unfinished,
}
"""The sessions that a request can be meant for, where that is not all."""


class ClientBase:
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

    def _repo(self) -> Repo:
        if not self._found or not self._found.git_dir.exists():  # until there is one, look again
            self._found = Repo.find(self.cwd)
        return self._found

    def _sessions(self) -> RepoSessions:
        return sessions_of(self._repo())

    def _files(self, session_id: str | None, naming: str | None = None) -> SessionFiles:
        """The session to look at. `naming` is the task or requirement that the command is about."""
        if session_id is None:
            return choosing.having(self._sessions(), naming)[0]
        return self._sessions().find(session_id)

    def _chosen(
        self, session_id: str | None, fits: choosing.Fits = choosing.any_status, naming: str | None = None
    ) -> SessionFiles:
        """The session to change. Where it could be one of several, that is an error and never a guess."""
        if session_id is None:
            return choosing.the_one(self._sessions(), fits, naming)
        return self._sessions().find(session_id)

    def _starter(self, provider: Provider | None, options: StartOptions | None) -> Starter:
        from loki.operations.starting import Starter

        self._sessions()  # those of a repository that has moved are found before a new one hides them
        return Starter(self.cwd, self._repo(), provider, options)

    def _steer(self, session_id: str | None, kind: type[requests.Steering], **fields: Any) -> ActionResponse:
        naming = fields.get("task_id") or fields.get("id")
        files = self._chosen(session_id, _FITS.get(kind, choosing.any_status), naming)
        return ActionResponse.model_validate(steering.send(files, request_of(kind, **fields)))


def request_of[R: Input](kind: type[R], **fields: Any) -> R:
    try:
        return kind(**fields)
    except ValidationError as error:
        raise invalid(f"The request is not valid: {explain(error, kind)}.", "Correct it and try again.") from None


def words(text: str) -> str:
    """A user's text, cleaned. Blank or overlong text is refused."""
    if len(text) > MAX_INPUT_CHARS:
        raise invalid(f"The text is longer than {MAX_INPUT_CHARS:,} characters.", "Put it in a file and name the file.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = plain(text).removeprefix("\ufeff").strip()
    if not text:
        raise invalid("The text is blank.", "Say what the agents should know or do.")
    return text
