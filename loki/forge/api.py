"""GitHub's API through `gh api`: in pages, and at the pace that GitHub asks for."""

import json
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from time import monotonic, sleep, time
from typing import Any, NamedTuple

from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.text import one_line
from loki.repository import git

_SECONDS_PER_CALL = 120
_SECONDS_BETWEEN_WRITES = 1  # GitHub asks for this much
_DEFAULT_WAIT = 60
_TRIES = 4
_NEEDS_LOGIN = 4  # an exit code of `gh`
_COLOURING = ("CLICOLOR_FORCE", "GH_FORCE_TTY")


class Refused(LokiError):
    """GitHub has answered with an error."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(ErrorCode.OPERATION_FAILED, cause, "Put that right and try again.")
        self.status = status


class Answer(NamedTuple):
    status: int
    """It is 0 if GitHub could not be reached."""
    headers: Mapping[str, str]
    body: str


def run_gh(folder: Path, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """Run `gh` with no prompt and no colour."""
    if not shutil.which("gh"):
        raise invalid("This needs the GitHub CLI, and `gh` was not found.", "Install it and run `gh auth login`.")
    env = {name: value for name, value in git.environment().items() if name not in _COLOURING}
    env |= {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"}
    try:
        return subprocess.run(
            ["gh", *arguments],
            cwd=folder,
            env=env,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS_PER_CALL,
        )
    except subprocess.TimeoutExpired:
        cause = f"`gh` did not answer within {_SECONDS_PER_CALL} seconds."
        raise LokiError(ErrorCode.OPERATION_FAILED, cause, "Check the network, and try again.") from None


class Api:
    def __init__(self, folder: Path, host: str, longest_wait: float = 0) -> None:
        """A rate limit that ends within `longest_wait` seconds is waited out."""
        self._folder = folder
        self._host = host
        self._longest_wait = longest_wait
        self._next_write = 0.0

    def get(self, path: str) -> Any:
        return json.loads(self.text(path))

    def text(self, path: str) -> str:
        return self._request("GET", path).body

    def pages(self, path: str, key: str | None = None) -> list[Any]:
        """Return the items of all pages. `key` names the list where a page is an object."""
        items = []
        number = 1
        while True:
            answer = self._request("GET", f"{path}?per_page=100&page={number}")
            page = json.loads(answer.body)
            items += page[key] if key else page
            if 'rel="next"' not in answer.headers.get("link", ""):
                return items
            number += 1

    def write(self, method: str, path: str, body: Mapping[str, Any]) -> Any:
        sleep(max(0, self._next_write - monotonic()))
        try:
            return json.loads(self._request(method, path, body).body)
        finally:
            self._next_write = monotonic() + _SECONDS_BETWEEN_WRITES

    def graphql(self, query: str, **variables: object) -> Any:
        answer = json.loads(self._request("POST", "graphql", {"query": query, "variables": variables}).body)
        if errors := answer.get("errors"):
            raise Refused(200, f"GitHub has refused a query: {one_line(errors[0]['message'], 300)}")
        return answer["data"]

    def _request(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Answer:
        """A write that may have arrived is not repeated."""
        for tries in range(1, _TRIES + 1):
            answer = self._send(method, path, body)
            if 200 <= answer.status < 300:
                return answer
            wait = _wait_for_limit(answer)
            if wait is None and method == "GET" and not 0 < answer.status < 500:
                wait = 2**tries
            if wait is None or wait > self._longest_wait or tries == _TRIES:
                break
            sleep(wait)
        if answer.status == 401:
            raise self._not_logged_in()
        what = f"GitHub has answered {answer.status} to" if answer.status else "`gh` could not send"
        raise Refused(answer.status, f"{what} {method} {path.partition('?')[0]}: {_complaint(answer.body)}")

    def _send(self, method: str, path: str, body: Mapping[str, Any] | None) -> Answer:
        arguments = ["api", "--include", f"--hostname={self._host}", f"--method={method}", path]
        if body is not None:
            arguments.append("--input=-")
        done = run_gh(self._folder, *arguments, stdin=json.dumps(body) if body else "")
        if done.returncode == _NEEDS_LOGIN:
            raise self._not_logged_in()
        head, _, text = done.stdout.partition("\n\n")
        status = re.match(r"HTTP/\S+ (\d+)", head)
        if not status:
            return Answer(0, {}, done.stderr)
        headers = {name.lower(): value for name, value in re.findall(r"^([\w-]+): (.*)$", head, re.MULTILINE)}
        return Answer(int(status[1]), headers, text)

    def _not_logged_in(self) -> LokiError:
        return invalid(f"`gh` is not logged in to {self._host}.", f"Run `gh auth login --hostname {self._host}`.")


def _wait_for_limit(answer: Answer) -> float | None:
    """Return the seconds until a rate limit ends, or None if the answer is about something else."""
    headers = answer.headers
    if answer.status not in (403, 429):
        return None
    if headers.get("retry-after", "").isdigit():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0":
        return max(1, int(headers.get("x-ratelimit-reset", 0)) - time())
    if answer.status == 429 or "rate limit" in answer.body:
        return _DEFAULT_WAIT
    return None


def _complaint(body: str) -> str:
    """GitHub's `message` is general, and those in its `errors` say what is wrong."""
    return one_line(": ".join(re.findall(r'"message": ?"((?:[^"\\]|\\.)*)"', body)) or body, 400)
