"""Keeps track of what a worktree may own outside itself, such as a database that is named after its slot.

A *tenancy* begins when the first process starts in a worktree, and ends with `teardown`. Two files beside the worktree
tell a later run which slot it had, and whether `teardown` is still due.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import replace

from loki.contract.errors import LokiError
from loki.contract.status import Role
from loki.contract.text import clip
from loki.waiting import offload
from loki.workspace import slot_files
from loki.workspace.confinement import Confinement, Purpose
from loki.workspace.shell import Shell
from loki.workspace.worktree import Worktree

DUE_FILE = "teardown-due"
_TEARDOWN_SECONDS = 60


class Tenancies:
    def __init__(self, confinement: Confinement, shell: Shell, teardown: str | None) -> None:
        self.problems: list[str] = []
        """A sentence for each way in which `teardown` has failed."""
        self._confinement = confinement
        self._shell = shell
        self._teardown = teardown
        self._seen: set[str] = set()

    def take_over(self, worktree: Worktree) -> None:
        """Take the slot of an earlier run if it is free, and have `setup` run again unless all is as it was left.

        This blocks. Another session may have used the slot meanwhile, and torn down what was named after it.
        """
        if worktree.name in self._seen:
            return
        self._seen.add(worktree.name)
        earlier = slot_files.recorded(worktree.folder)
        slot = self._confinement.slot(worktree.name, preferred=earlier)
        if earlier and (slot != earlier or self._teardown):
            worktree.forget_setup()

    def move_in(self, worktree: Worktree) -> None:
        """Note that a process is about to start in the worktree. This blocks."""
        self.take_over(worktree)
        slot_files.record(worktree.folder, self._confinement.slot(worktree.name))
        if self._teardown:
            (worktree.folder / DUE_FILE).touch()

    async def tear_down(self, worktrees: Iterable[Worktree]) -> None:
        """Run `teardown` in those that have been used since it last ran there. A failure goes to `problems`."""
        if self._teardown:
            await asyncio.gather(*(self._tear_down(self._teardown, each) for each in worktrees))

    async def _tear_down(self, command: str, worktree: Worktree) -> None:
        if not (worktree.folder / DUE_FILE).exists():
            return
        try:
            await offload(self.take_over, worktree)
            await offload(worktree.forget_setup)
            spec = await offload(self._confinement.spec, worktree, Purpose.SETUP)
            spec = replace(spec, env={**spec.env, "LOKI_ROLE": Role.CHECK})
            result = await self._shell.run(command, spec, timeout=_TEARDOWN_SECONDS)
            (worktree.folder / DUE_FILE).unlink(missing_ok=True)
        except (OSError, LokiError) as error:
            self._report(f"`teardown` could not be run in worktree {worktree.name}: {error}")
            return
        if not result.passed:
            self._report(f"`teardown` may have left something behind: {result.verdict}.\n{clip(result.output, 600)}")

    def _report(self, problem: str) -> None:
        if problem.strip() not in self.problems:
            self.problems.append(problem.strip())
