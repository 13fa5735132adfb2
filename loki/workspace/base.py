"""The interface to the places where agents and checks run. Commits and results cross it; paths and pids do not."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from loki.contract.errors import ErrorCode, LokiError
from loki.contract.session import ProcessUse
from loki.contract.status import Provider, Role
from loki.contract.text import duration, end_of
from loki.providers.base import Listener, Result, Steer
from loki.repository.branch import Work
from loki.results.model import Results
from loki.spec.detect import Commands
from loki.workspace.gate.objections import Objection


class Caller(NamedTuple):
    """For whom a process runs. It finds this in its environment."""

    role: Role = Role.CHECK
    task_id: str | None = None
    attempt: int = 0


class Recording(Enum):
    """Whether and how a command's results per test are gathered."""

    NONE = auto()
    AS_WRITTEN = auto()
    KEEP_GOING = auto()
    """The command is rewritten to go on past red tests and findings, so its exit code means nothing."""


@dataclass(frozen=True)
class CommandResult:
    command: str
    code: int
    output: str
    """The useful part of what it printed, without secrets."""
    seconds: float
    timed_out: bool = False
    results: Results = field(default_factory=Results)
    """What it showed of each test and finding, if it was recorded."""
    fenced_off: bool = False
    """It failed, and its output shows a write that the fence refused."""

    @property
    def passed(self) -> bool:
        return self.code == 0 and not self.timed_out

    @property
    def verdict(self) -> str:
        if self.timed_out:
            return f"`{self.command}` timed out after {duration(self.seconds)}"
        if self.passed:
            return f"`{self.command}` passed"
        return f"`{self.command}` failed with exit code {self.code}"

    @property
    def complaint(self) -> str:
        """Why it failed, in a line."""
        return end_of(self.output, 300) or self.verdict

    @property
    def transcript(self) -> str:
        return "\n".join(filter(None, (f"$ {self.command}", self.output, self.verdict)))


@dataclass(frozen=True)
class TurnRequest:
    """One turn of an agent. `providers.base.Turn` describes the fields from `prompt` on."""

    caller: Caller
    name: str
    provider: Provider
    prompt: str
    conversation: str | None
    model: str | None
    schema: dict[str, Any] | None
    budget: float | None
    effort: str | None = None
    shared: str = ""


@dataclass(frozen=True)
class Snapshot:
    """What an agent has left, saved to its task's ref."""

    work: Work
    changes: dict[str, bool]
    """The changed paths, each with whether it is new."""
    ignored: list[str]
    """What the agent wrote that git ignores, and that is therefore no part of the work."""
    objections: list[Objection]
    """What the gate holds against the work."""


class Lack(NamedTuple):
    """Something that the user's checkout has, and a workspace has not."""

    what: str
    advice: str
    declining_line: str
    """With this line in `.worktreeinclude`, the session goes on without it."""


class Claim(NamedTuple):
    """What a borrower would like."""

    wish: str | None = None
    """The name of a workspace."""
    ref: str | None = None
    """The work ref of the task that borrows."""
    node: str | None = None
    """Where the wished workspace is."""
    on_wait: Callable[[], object] = lambda: None
    """Is called if there is no room just now."""


class NodeLost(Exception):
    """The machine that had a workspace has gone. What was saved is safe, and can go on in another."""


class NowhereToRun(LokiError):
    """No workspace can be had, for any task."""

    def __init__(self, cause: str, next_step: str) -> None:
        super().__init__(ErrorCode.CLUSTER_NOT_AVAILABLE, cause, next_step)


class Workspace(Protocol):
    """One set of files. Each method may be cancelled, and leaves no process behind."""

    name: str
    node: str | None
    """The node of a cluster that has the files. None is this machine."""

    async def check_out(self, commit: str) -> None:
        """Make the files exactly `commit`, plus installed dependencies and what `copy` and `setup` left."""

    async def undo_edits(self, commit: str) -> None:
        """Restore the tracked files, and keep what has been built."""

    async def holds_build_output(self) -> bool:
        """Whether anything has been made here but installs, caches and the single files of `copy` and `setup`."""

    async def detect(self, started_in: str) -> Commands:
        """The setup and the checks that the files show."""

    async def begin_setup(self, commit: str, setup: str | None, base: str) -> str | None:
        """Check out `commit`, and return the command that must run to install its dependencies, if any must.

        With no `setup`, that is whatever installs the dependencies that have been added since `base`.
        """

    async def end_setup(self, command: str, commit: str, passed: bool) -> None:
        """Record what the command from `begin_setup` has left."""

    async def run(self, command: str, caller: Caller, recording: Recording = Recording.NONE) -> CommandResult:
        """Run a shell command inside the fence."""

    async def bring(self, commits: list[str]) -> None:
        """Let git show these commits here, since an agent is to be told of them."""

    async def begin_turn(self, ref: str, base: str, work: Work | None) -> None:
        """Hand the files to an agent, with its earlier work as uncommitted changes on `base`."""

    async def take_turn(self, request: TurnRequest, listener: Listener, inbox: asyncio.Queue[Steer]) -> Result:
        """Run one turn, and stop an agent that is silent for too long or takes too long."""

    async def snapshot(self, conflicted: tuple[str, ...]) -> Snapshot:
        """Save the agent's work to the ref from `begin_turn`. `conflicted` are the paths that it had to resolve."""

    async def rescue(self) -> bool:
        """Save the work of a turn that was cut short. False if there is none."""

    def edited_by_hand(self, ref: str) -> list[str]:
        """The files of a task's work that the user has edited here since the task left."""

    async def inspect(self, work: Work, inspected: Work) -> list[Objection]:
        """What the gate holds against the files that tools have added to `inspected`, or changed in it."""

    async def relock_commands(self, changed: list[str]) -> list[str] | None:
        """What renews the lock files of the changed manifests, beyond setup. None if no manifest has changed."""

    async def with_locks(self, work: Work, changed: list[str]) -> Work:
        """The work, with the lock files that have just been written for the changed manifests."""

    async def stage(self, head: str) -> None:
        """Make the files that are checked out the staged changes on `head`, as a commit hook expects them."""

    async def with_rewrites(self, staged: Work) -> str:
        """The staged tree, with what a hook has since done to its changed files, and with what the hook has staged."""

    async def forget(self, refs: list[str]) -> None:
        """Drop the ignored files that were kept for the next turn of work that has now landed."""

    async def lacks(self, output: str) -> Lack | None:
        """What a failed command has missed here, to go by its output."""

    def explain(self, text: str) -> str:
        """A line on the fence, if `text` shows what looks like a refused write."""

    def withheld(self) -> str:
        """Lines that name the user's credentials that no command here gets, if there are any."""


class Deployment(Workspace, Protocol):
    """The files that a result is deployed from. They stay, since a server may be serving them."""

    @property
    def is_whole(self) -> bool:
        """Whether the files have been checked out, and are still there."""

    @property
    def was_used(self) -> bool:
        """Whether a command of the user's has run here, so that the files may hold a server's data."""

    async def run_as_user(self, command: str) -> CommandResult:
        """Run a command outside the fence. What it leaves running is the user's."""


class Workspaces(Protocol):
    """All of a session's workspaces, and the processes in them."""

    def borrow(self, commit: str, claim: Claim | None = None) -> AbstractAsyncContextManager[Workspace]:
        """A free workspace: the one parked for the task, or else the wished one. Its files are as last used."""

    async def park(self, workspace: Workspace, ref: str, base: str) -> str | None:
        """Leave a task's work on show in its borrowed workspace, for the user to edit. Returns where they find it."""

    def fresh(self, commit: str) -> AbstractAsyncContextManager[Workspace]:
        """A workspace that no agent has used, and nothing but checks and proofs of this very commit."""

    def throw_away(self, commit: str) -> AbstractAsyncContextManager[Workspace]:
        """A new workspace that is removed afterwards, with all that was written in it."""

    async def deployment(self, commit: str) -> Deployment: ...

    async def prefill(self, count: int, commit: str) -> None:
        """Check out `commit` in that many free workspaces, ahead of need."""

    async def start_afresh(self) -> None:
        """Drop the idle workspaces, with whatever agents have installed in them."""

    async def freeze(self) -> None: ...

    async def thaw(self) -> None: ...

    async def end(self) -> None:
        """End every process. No work is lost by that."""

    async def tear_down(self) -> list[str]:
        """After `end`: run `teardown` wherever it is due. Returns how it has failed in this run."""

    async def use(self) -> list[ProcessUse]:
        """What each running agent takes of its machine."""
