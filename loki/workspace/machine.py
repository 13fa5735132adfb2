"""What the workspaces on this machine share: the settings, the processes, and how a process is fenced."""

from dataclasses import replace
from pathlib import Path

from loki.contract.settings import Settings
from loki.once import once
from loki.providers.base import Adapter
from loki.repository.repo import Repo
from loki.sandbox import refusals
from loki.sandbox.rules import Access, named_in_tmp
from loki.sandbox.spawning import SpawnSpec
from loki.sandbox.tree import ProcessTree
from loki.store.secrets import Secrets
from loki.workspace import copied, included
from loki.workspace.base import Caller, TurnRequest
from loki.workspace.confinement import Confinement, Purpose
from loki.workspace.gate.inspection import Gate
from loki.workspace.instructions import untracked_instructions
from loki.workspace.sharing.installer import Installer
from loki.workspace.shell import Shell
from loki.workspace.tenancy import Tenancies
from loki.workspace.worktree import Worktree


class Machine:
    """The constructor and the methods that return a `SpawnSpec` block."""

    def __init__(
        self,
        session_id: str,
        repo: Repo,
        settings: Settings,
        processes: ProcessTree,
        temp: Path,
        secrets: Secrets | None = None,
    ) -> None:
        self.settings = settings
        self.processes = processes
        self.temp = temp
        self.checkout = repo.root
        self.attachments: Path | None = None
        """The folder of the spec's pictures and other files, once it is known to have any."""
        self._git = repo.git
        secrets = secrets or Secrets()
        secrets.learn(copied.secrets_of(repo.root, settings))
        self.shell = Shell(processes, secrets, settings.check_timeout)
        self.gate = Gate(repo, secrets.certain)
        self._confinement = Confinement(session_id, repo, settings, temp)
        self.environment = self._confinement.environment
        self.tenancies = Tenancies(self._confinement, self.shell, settings.teardown)
        self.installer = Installer(settings)

    @once
    def files_to_copy(self) -> list[str]:
        """Patterns for the untracked files of the checkout that a worktree needs. The first use blocks."""
        return [*self.settings.copy_files, *included.patterns(self.checkout), *untracked_instructions(self._git)]

    def temp_for(self, worktree: Worktree) -> Path:
        return self._confinement.temp_for(worktree.name)

    def command_spec(self, worktree: Worktree, caller: Caller, is_setup: bool = False) -> SpawnSpec:
        """The environment and the fence for a check, or for `setup`."""
        return self._spec(worktree, caller, Purpose.SETUP if is_setup else Purpose.CHECK, Access())

    def agent_spec(self, worktree: Worktree, request: TurnRequest, adapter: Adapter) -> SpawnSpec:
        """The environment and the fence for an agent, with what its CLI needs to log in and to keep its state."""
        login = adapter.login_needs(self.checkout)
        needs = Access(
            variables=login.variables,
            readable=login.folders,
            writable=adapter.state_paths(),
            protected=adapter.protected_paths(),
            visible=named_in_tmp(f"{request.shared}\n{request.prompt}"),
        )
        return self._spec(worktree, request.caller, Purpose.WORKER, needs)

    def user_spec(self, worktree: Worktree) -> SpawnSpec:
        """For a command of the user's own: no fence, all credentials, and the user's temp folder."""
        return self._confinement.unconfined(worktree)

    def was_refused(self, output: str, worktree: Worktree) -> bool:
        """Whether a failed command's output shows a path of the user's that the fence has refused."""
        return self.settings.sandbox.enabled and refusals.refused_outside(output, worktree.path)

    def refusal_hint(self, text: str) -> str:
        return refusals.refusal_hint(text) if self.settings.sandbox.enabled else ""

    @property
    def withheld_hint(self) -> str:
        return self._confinement.withheld_hint

    def close(self) -> None:
        """Give up the slots. A supervisor need not, since they end with its process."""
        self._confinement.close()

    def _spec(self, worktree: Worktree, caller: Caller, purpose: Purpose, needs: Access) -> SpawnSpec:
        self.tenancies.move_in(worktree)
        spec = self._confinement.spec(worktree, purpose, needs)
        env = {**spec.env, "LOKI_ROLE": caller.role}
        if caller.task_id:
            env |= {"LOKI_TASK_ID": caller.task_id, "LOKI_ATTEMPT": str(caller.attempt)}
        return replace(spec, env=env)
