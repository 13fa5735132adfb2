"""The worktree that a result is deployed from, where the user's own commands run outside the fence."""

from dataclasses import replace
from pathlib import Path

from loki.sandbox.owner import MARKER
from loki.waiting import offload
from loki.workspace.base import CommandResult
from loki.workspace.local import LocalWorkspace
from loki.workspace.shell import LINE_BYTES, Excerpt
from loki.workspace.slot_files import DEPLOYED_FILE
from loki.workspace.tenancy import DUE_FILE

# The outer shell is Loki's, so a stop ends the command. What the command leaves running is the user's: it
# has no marker, and it writes to a file, since a pipe would close under it.
_UNOWNED = f'env -u {MARKER} /bin/sh -c "$1" </dev/null >>"$0" 2>&1; exit $?'


class LocalDeployment(LocalWorkspace):
    @property
    def is_whole(self) -> bool:
        return self._worktree.intact

    @property
    def was_used(self) -> bool:
        return self._mark_of_use.exists()

    @property
    def _mark_of_use(self) -> Path:
        return self._worktree.folder / DEPLOYED_FILE

    async def run_as_user(self, command: str) -> CommandResult:
        """The command gets the user's own temp folder, which outlasts the session."""
        machine = self._machine
        secrets = machine.shell.secrets
        await machine.processes.disown_orphans()
        await offload(self._worktree.let_push)
        spec = await offload(machine.user_spec, self._worktree)
        log = machine.temp / "delivery.txt"
        log.touch()
        self._mark_of_use.touch()
        (self._worktree.folder / DUE_FILE).unlink(missing_ok=True)  # `teardown` would take a live server's database
        try:
            wrapper = ["/bin/sh", "-c", _UNOWNED, str(log)]
            result = await machine.shell.run(secrets.conceal(command), spec, shell=wrapper)
            excerpt = await offload(_excerpt_of, log)
        finally:
            log.unlink()
        return replace(result, output=excerpt.text(secrets))


def _excerpt_of(log: Path) -> Excerpt:
    excerpt = Excerpt()
    with open(log, errors="replace", newline="\n") as output:
        while line := output.readline(LINE_BYTES):
            excerpt.add(line.removesuffix("\n"))
    return excerpt
