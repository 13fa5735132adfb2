"""What the workspaces on this machine share: the settings, the processes, and how a process is fenced."""

from pathlib import Path

from loki.contract.settings import Settings
from loki.repository.repo import Repo
from loki.sandbox import fence
from loki.sandbox.child import SpawnSpec
from loki.sandbox.tree import ProcessTree
from loki.store.home import config_file, private, state_home
from loki.store.secrets import Secrets
from loki.workspace.base import Caller
from loki.workspace.environment import Environment
from loki.workspace.shell import Shell
from loki.workspace.worktree import Worktree


class Machine:
    def __init__(self, session_id: str, repo: Repo, settings: Settings, processes: ProcessTree, temp: Path) -> None:
        """This blocks."""
        self.settings = settings
        self.processes = processes
        self.temp = temp
        self.shell = Shell(processes, Secrets(), settings.check_timeout)
        self.environment = Environment(repo.root, repo.git_dir)
        self._session_id = session_id
        self._always_writable: list[Path] = []
        if self.is_fenced:
            self._always_writable += fence.shared_paths([repo.root, repo.git_dir, state_home(), config_file()])
            self._always_writable += [Path(path).expanduser() for path in settings.sandbox.writable]

    @property
    def is_fenced(self) -> bool:
        return self.settings.sandbox.enabled

    def temp_for(self, worktree: Worktree) -> Path:
        return private(self.temp / worktree.name)

    def spawn_spec(self, worktree: Worktree, caller: Caller, writes: bool, also_writable: list[Path]) -> SpawnSpec:
        """The environment and the fence for a process in that worktree. This blocks."""
        temp = self.temp_for(worktree)
        own = private(worktree.private)
        env = self.environment.within(worktree.path, own) | {"TMPDIR": str(temp)}
        env |= {"LOKI_SESSION_ID": self._session_id, "LOKI_ROLE": caller.role}
        if caller.task_id:
            env |= {"LOKI_TASK_ID": caller.task_id, "LOKI_ATTEMPT": str(caller.attempt)}
        if not self.is_fenced:
            return SpawnSpec(worktree.path, env)
        writable = [*self._always_writable, temp, *also_writable]
        if writes:
            writable += [worktree.path, worktree.git_dir, own]
        return SpawnSpec(worktree.path, env, writable)
