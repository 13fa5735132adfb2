"""Writes commits and moves refs through two git processes that stay open.

Starting git costs more than either job, and every landing waits for both.
"""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import IO

from loki.repository.git import GitError
from loki.repository.repo import Repo


class _Service:
    """A git command that answers requests on its stdin. It starts on first use, and again after an error."""

    def __init__(self, name: str, start: Callable[[], "subprocess.Popen[bytes]"]) -> None:
        self._name, self._start = name, start
        self._process: subprocess.Popen[bytes] | None = None
        self.lock = threading.RLock()

    def ask(self, request: str, lines: int) -> str:
        """The last of the `lines` that it answers with."""
        with self.lock:
            self._process = process = self._process or self._start()
            assert process.stdin and process.stdout
            with suppress(BrokenPipeError):
                process.stdin.write(os.fsencode(request))
                process.stdin.flush()
            if answer := [process.stdout.readline() for _ in range(lines)][-1]:
                return answer.decode().strip()
            raise GitError(self._name, self.close())

    def close(self) -> str:
        """Returns what it has printed on stderr."""
        with self.lock:
            process, self._process = self._process, None
            return os.fsdecode(process.communicate()[1]) if process else ""


class Writer:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._objects = _Service("hash-object", self._start_hashing)
        self._refs = _Service("update-ref", lambda: repo.author.start("update-ref", "--stdin"))

    def _start_hashing(self) -> "subprocess.Popen[bytes]":
        hashing = ("hash-object", "-w", "-t", "commit", "--no-filters", "--stdin-paths")
        return self._repo.git.start(*hashing, pass_fds=(self._draft.fileno(),))

    @cached_property
    def _draft(self) -> IO[bytes]:
        """Like `_people`, it is used only under the lock of `_objects`."""
        return tempfile.TemporaryFile()

    @cached_property
    def _people(self) -> dict[str, str]:
        """Name and address, without the time."""
        return {
            role: self._repo.author("var", f"GIT_{role.upper()}_IDENT").rsplit(" ", 2)[0]
            for role in ("author", "committer")
        }

    def warm_up(self) -> None:
        with self._objects.lock:
            _ = self._people
        self.move()

    def commit(self, tree: str, parent: str, message: str) -> str:
        when = f"{int(time.time())} {time.strftime('%z')}"
        with self._objects.lock:
            people = "".join(f"{role} {who} {when}\n" for role, who in self._people.items())
            self._draft.seek(0)
            self._draft.write(f"tree {tree}\nparent {parent}\n{people}\n{message}".encode(errors="surrogateescape"))
            self._draft.truncate()
            self._draft.seek(0)  # flushes; and on macOS, /dev/fd shares this position
            return self._objects.ask(f"/dev/fd/{self._draft.fileno()}\n", 1)

    def move(self, *instructions: str) -> None:
        """All of them or none."""
        self._refs.ask("\n".join(("start", *instructions, "commit\n")), 2)

    def close(self) -> None:
        self._objects.close()
        self._refs.close()
        if draft := vars(self).pop("_draft", None):
            draft.close()
