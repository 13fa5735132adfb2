"""Makes a workspace ready for the user, keeps it for them until they leave, and saves what they have done."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from loki.contract.errors import conflict
from loki.contract.status import Role
from loki.contract.text import clip
from loki.contract.visits import Room
from loki.core.commands.visits import VisitEnded
from loki.core.life import Paused
from loki.prompts.text import template
from loki.repository.branch import Branch
from loki.store import lock, visits
from loki.store.home import SessionFiles
from loki.store.ledger import Ledger
from loki.supervisor.checks.checker import Checker
from loki.waiting import cancel
from loki.workspace.base import Caller, Claim, Workspace
from loki.workspace.local_workspaces import LocalWorkspaces

_POLL_SECONDS = 0.05
_OUTPUT_CHARS = 1500

Welcome = Callable[[Room], object]


@dataclass
class Host:
    files: SessionFiles
    """Where the visitors' locks are. An errand's ledger is a copy, which lies elsewhere."""
    ledger: Ledger
    branch: Branch
    workspaces: LocalWorkspaces
    checker: Checker

    async def lend_task(self, task_id: str, attach: bool, welcome: Welcome) -> VisitEnded:
        """Lend a task's own workspace. It is parked, so the user's edits are safe whatever happens to this process."""
        progress = self.ledger.state.tasks[task_id].progress
        ref = self.branch.work_ref(task_id)
        tip = self.ledger.state.tip
        async with self.workspaces.borrow(tip, Claim(progress.workspace, ref)) as workspace:

            async def prepare() -> Room:
                work = self.branch.saved.get(ref)
                try:
                    notices = await self._set_up(workspace, work.commit if work else tip)
                finally:
                    place = await self.workspaces.park(workspace, ref, tip)
                if not place:
                    raise conflict(f"The files of {task_id} could not be checked out.", "See `loki tasks`.")
                room = await workspace.room(Caller(Role.WORKER, task_id), progress.conversation if attach else None)
                room.notices += notices
                return room

            if not await _receive(visits.task_lock(self.files, task_id), prepare(), welcome):
                return VisitEnded(task_id)
            await workspace.save_edits()
            return VisitEnded(task_id, bool(workspace.edited_by_hand(ref)), template("attached") if attach else None)

    async def lend_copy(self, number: int, commit: str, welcome: Welcome) -> str | None:
        """Lend a copy of a commit. Return where the user's edits were saved, if they made any."""
        async with self.workspaces.borrow(commit, Claim(f"copy-{number}")) as workspace:

            async def prepare() -> Room:
                notices = await self._set_up(workspace, commit)
                room = await workspace.room(Caller(), None)
                room.notices += notices
                return room

            if await _receive(visits.copy_lock(self.files, number), prepare(), welcome):
                return await workspace.save_edits()
            return None

    async def _set_up(self, workspace: Workspace, commit: str) -> list[str]:
        """A setup that fails keeps nobody out, since the user may have come to mend it."""
        if self.ledger.state.life == Paused(frozen=True):
            await workspace.check_out(commit)
            return ["The session is paused, so setup has not been run again."] if self.ledger.state.checks.setup else []
        result = await self.checker.prepare(workspace, commit)
        if result and not result.passed:
            return [f"Setup {result.verdict}.\n{clip(result.output, _OUTPUT_CHARS)}"]
        return []


async def _receive(visitors_lock: Path, preparation: Awaitable[Room], welcome: Welcome) -> bool:
    """Wait until the visitor has left. Return False if they gave up before the room was ready."""
    preparing = asyncio.ensure_future(preparation)
    try:
        while not preparing.done():
            if not lock.is_held(visitors_lock):
                return False
            await asyncio.wait([preparing], timeout=_POLL_SECONDS)
    finally:
        await cancel(preparing)
    welcome(preparing.result())
    while lock.is_held(visitors_lock):
        await asyncio.sleep(_POLL_SECONDS)
    return True
