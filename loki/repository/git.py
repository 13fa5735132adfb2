"""The one wrapper around git."""

import copy
import os
import shutil
import signal
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loki.contract.errors import ErrorCode, LokiError
from loki.contract.text import one_line

LFS_POINTER = b"version https://git-lfs"
"""How a commit's stand-in for a large file begins."""

# Git sets these when Loki is started from a hook or an alias. They would point every call at the user's checkout.
_REPOSITORY_VARIABLES = frozenset(
    (
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    )
)
_CONFIG = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.fsync=loose-object,reference",
    "core.quotePath=false",
    "gc.auto=0",
    "i18n.commitEncoding=UTF-8",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
    "maintenance.auto=false",
    "submodule.recurse=false",
)
_TIMED_OUT = 124


def environment() -> dict[str, str]:
    """Return this process's environment, less what ties git to one repository."""
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


def nul_separated(items: Iterable[str]) -> str:
    """Join items as the `-z` option of git reads them."""
    return "".join(f"{item}\0" for item in items)


class GitError(LokiError):
    def __init__(self, command: str, stderr: str) -> None:
        self.stderr = stderr
        cause = f"`git {command}` failed: {one_line(stderr, 500)}."
        super().__init__(ErrorCode.OPERATION_FAILED, cause, "Put that right and try again.")


class GitResult(NamedTuple):
    code: int
    stdout: str
    stderr: str


class Git:
    """Runs git in one folder, with no hooks, prompts or upkeep. `config` holds settings as `name=value`."""

    def __init__(self, cwd: Path, *config: str, env: Mapping[str, str] | None = None) -> None:
        self.cwd = cwd
        self.abandoned = False
        self._env = {
            **environment(),
            "LC_ALL": "C",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_LITERAL_PATHSPECS": "1",
            **(env or {}),
        }
        self._running: subprocess.Popen[bytes] | None = None
        self._program = shutil.which("git")
        self._options: list[str] = []
        for setting in (*_CONFIG, *config):
            self._options += ["-c", setting]

    def __call__(self, *args: str, stdin: str = "", ok: tuple[int, ...] = (0,), timeout: float | None = None) -> str:
        """Return the command's stdout, less the last newline. An exit code outside `ok` raises GitError."""
        result = self.run(*args, stdin=stdin, timeout=timeout)
        if result.code not in ok:
            raise GitError(args[0], result.stderr or result.stdout or f"exit code {result.code}")
        return result.stdout.removesuffix("\n")

    def run(self, *args: str, stdin: str = "", timeout: float | None = None) -> GitResult:
        """Run a command to its end, whatever its exit code. `os.fsencode` gives back the bytes of its output."""
        with self.start(*args) as process:
            self._running = process
            if self.abandoned:
                self.abandon()
            try:
                stdout, stderr = process.communicate(os.fsencode(stdin), timeout)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)  # with the gpg or ssh that it waits for
                return GitResult(_TIMED_OUT, "", "it did not answer in time")
        return GitResult(process.returncode, os.fsdecode(stdout), os.fsdecode(stderr))

    def with_variables(self, env: Mapping[str, str]) -> Git:
        other = copy.copy(self)
        other._env = {**self._env, **env}
        return other

    def abandon(self) -> None:
        """Make the running call fail, and each later one. Any thread may call this."""
        self.abandoned = True
        if self._running and self._running.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._running.pid, signal.SIGKILL)

    def start(self, *args: str) -> subprocess.Popen[bytes]:
        """Start a command whose output the caller reads as it comes."""
        if not self._program:
            raise LokiError(ErrorCode.VALIDATION_ERROR, "git was not found.", "Install git 2.38 or later.")
        return subprocess.Popen(
            [self._program, *self._options, *args],
            cwd=self.cwd,
            env=self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # no prompt can reach a terminal
        )

    def paths(self, *args: str) -> list[str]:
        """Return the items of output that is separated by NUL."""
        return [item for item in self(*args).split("\0") if item]

    def resolve(self, name: str) -> str | None:
        """Return the commit that `name` stands for, if it exists."""
        return self("rev-parse", "-q", "--verify", f"{name}^{{commit}}", ok=(0, 1)) or None

    def tree_of(self, commit: str) -> str:
        return self("rev-parse", f"{commit}^{{tree}}")

    def content(self, commit: str, path: str) -> bytes:
        """Return a file's bytes as a commit stores them, or nothing if the commit has no such file."""
        return os.fsencode(self.run("cat-file", "blob", f"{commit}:{path}").stdout)

    def has_path(self, commit: str, path: str) -> bool:
        return self.run("rev-parse", "-q", "--verify", f"{commit}:{path}").code == 0

    def has_text(self, commit: str, text: str) -> bool:
        """Tell whether any file of a commit holds `text`, which stays off the command line since it may be secret."""
        longest_line = max(text.splitlines(), key=len)
        return self.run("grep", "-q", "-F", "-f", "-", commit, "--", stdin=longest_line).code == 0

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.run("merge-base", "--is-ancestor", ancestor, commit).code == 0

    def merge_trees(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """Return the merged tree, conflict markers and all, and the paths in conflict. No file is touched."""
        result = self.run("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
        if result.code not in (0, 1) or not result.stdout:
            raise GitError("merge-tree", result.stderr)
        tree, *conflicts = [item for item in result.stdout.split("\0") if item]
        if result.code and not conflicts:
            conflicts = ["(a renamed folder)"]
        return tree, conflicts
