"""What the parts of one supervisor share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from loki.contract.settings import Settings
from loki.contract.status import Role, SessionStatus
from loki.engine.records.board import Board
from loki.engine.records.ledger import Ledger
from loki.repository.branch import Branch
from loki.sandbox import fence
from loki.sandbox.child import SpawnSpec
from loki.sandbox.tree import ProcessTree
from loki.store.home import config_file, private, state_home
from loki.store.state import TaskRecord
from loki.waiting import Signal, offload
from loki.workspace.environment import Environment
from loki.workspace.pool import Pool
from loki.workspace.worktree import Worktree


@dataclass
class Run:
    ledger: Ledger
    board: Board
    settings: Settings
    family: ProcessTree
    branch: Branch
    pool: Pool
    environment: Environment
    temp: Path
    verbose: bool
    ending: bool = False
    changed: Signal = field(default_factory=Signal)
    """Fires after a command, a delivery, or the end of a turn or task."""
    door: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held for a landing or a command, so that a note is either before a landing or after it."""

    def __post_init__(self) -> None:
        self.state, self.clock = self.ledger.state, self.family.clock
        repo = self.branch.repo
        self._shared: list[Path] | None = None
        if self.settings.sandbox.enabled:
            allowed = [Path(path).expanduser() for path in self.settings.sandbox.writable]
            self._shared = fence.shared_paths([repo.root, repo.git_dir, state_home(), config_file()]) + allowed

    @property
    def paused(self) -> bool:
        return self.state.session.status is SessionStatus.PAUSED

    async def unpaused(self) -> None:
        """Called where nothing is at work, so that a drain becomes a full pause and time stands still."""
        while self.paused:
            self.clock.pause()
            await self.changed.wait()

    @asynccontextmanager
    async def borrow(self, wish: str | None = None) -> AsyncIterator[Worktree]:
        """A free worktree of the pool, until the block ends."""
        name = self.pool.reserve(wish)
        try:
            yield await offload(self.pool.get, name, self.state.tip)
        finally:
            self.pool.release(name)

    def temp_for(self, worktree: Worktree) -> Path:
        return private(self.temp / worktree.name)

    def place(self, worktree: Worktree, role: Role, task: TaskRecord | None, also: list[Path]) -> SpawnSpec:
        """The environment and the fence for a process in that worktree."""
        temp, own = self.temp_for(worktree), private(worktree.private)
        env = self.environment.within(worktree.path, own) | {"TMPDIR": str(temp)}
        env |= {"LOKI_SESSION_ID": self.state.session.id, "LOKI_ROLE": role}
        if task:
            env |= {"LOKI_TASK_ID": task.id, "LOKI_ATTEMPT": str(task.attempts)}
        if self._shared is None:
            return SpawnSpec(worktree.path, env)
        files = [worktree.path, worktree.git_dir, own] if role in (Role.WORKER, Role.CHECK) else []
        return SpawnSpec(worktree.path, env, [*self._shared, temp, *files, *also])

    def explain(self, text: str) -> str:
        """A line on the fence, if `text` shows what looks like a refused write."""
        return fence.refusal_hint(text) if self._shared is not None else ""
