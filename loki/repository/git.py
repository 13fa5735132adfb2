"""The one wrapper around git."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from loki.contract.errors import ErrorCode, LokiError
from loki.contract.text import one_line

# Set when Loki is started from a hook or an alias; they would point every call at the user's checkout.
_REPOSITORY_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "COMMON_DIR", "INDEX_FILE", "PREFIX", "NAMESPACE"),
        *(
            "OBJECT_DIRECTORY",
            "ALTERNATE_OBJECT_DIRECTORIES",
            "QUARANTINE_PATH",
            "GRAFT_FILE",
            "SHALLOW_FILE",
        ),
    )
)
_CONFIG = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.fsync=loose-object,reference",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "log.showSignature=false",
)


def environment() -> dict[str, str]:
    """This process's environment, less what ties git to one repository."""
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


class GitError(LokiError):
    def __init__(self, command: str, stderr: str) -> None:
        self.stderr = stderr
        cause = f"`git {command}` failed: {one_line(stderr, 500)}."
        super().__init__(ErrorCode.OPERATION_FAILED, cause, "Put that right and try again.")


class Git:
    def __init__(self, cwd: Path, *config: str, env: Mapping[str, str] | None = None) -> None:
        self.cwd = cwd
        self._env = {
            **environment(),
            "LC_ALL": "C",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_LITERAL_PATHSPECS": "1",
            **(env or {}),
        }
        self._running: subprocess.Popen[bytes] | None = None
        self.abandoned = False
        self._program = shutil.which("git")
        self._config = [part for each in (*_CONFIG, *config) for part in ("-c", each)]

    def __call__(self, *args: str, stdin: str = "", ok: tuple[int, ...] = (0,), timeout: float | None = None) -> str:
        """Its stdout, less the last newline."""
        code, stdout, stderr = self.run(*args, stdin=stdin, timeout=timeout)
        if code not in ok:
            raise GitError(args[0], stderr or stdout or f"exit code {code}")
        return stdout.removesuffix("\n")

    def run(self, *args: str, stdin: str = "", timeout: float | None = None) -> tuple[int, str, str]:
        with self.start(*args) as process:
            self._running = process
            if self.abandoned:
                self.abandon()
            try:
                stdout, stderr = process.communicate(os.fsencode(stdin), timeout)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)  # with the gpg or ssh that it waits for
                return 124, "", "it did not answer in time"
        return process.returncode, os.fsdecode(stdout), os.fsdecode(stderr)

    def abandon(self) -> None:
        """From any thread: the call that is running fails, and so does each later one."""
        self.abandoned = True
        if self._running and self._running.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._running.pid, signal.SIGKILL)

    def start(self, *args: str, pass_fds: tuple[int, ...] = ()) -> "subprocess.Popen[bytes]":
        if not self._program:
            raise LokiError(ErrorCode.VALIDATION_ERROR, "git was not found.", "Install git 2.38 or later.")
        return subprocess.Popen(
            [self._program, *self._config, *args],
            cwd=self.cwd,
            env=self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=pass_fds,
            start_new_session=True,  # no prompt can reach a terminal
        )

    def paths(self, *args: str) -> list[str]:
        """The items of output that is separated by NUL."""
        return [item for item in self(*args).split("\0") if item]

    def resolve(self, name: str) -> str | None:
        """The commit that `name` stands for, if it exists."""
        return self("rev-parse", "-q", "--verify", f"{name}^{{commit}}", ok=(0, 1)) or None

    def tree_of(self, commit: str) -> str:
        return self("rev-parse", f"{commit}^{{tree}}")

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.run("merge-base", "--is-ancestor", ancestor, commit)[0] == 0

    def merge_trees(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, conflict markers and all, and the paths in conflict. Touches no files."""
        code, out, err = self.run("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
        if code not in (0, 1) or not out:
            raise GitError("merge-tree", err)
        tree, *conflicts = [item for item in out.split("\0") if item]
        return tree, conflicts or (["(a renamed folder)"] if code else [])
