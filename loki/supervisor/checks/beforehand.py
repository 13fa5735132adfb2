"""Runs a task's own check before the work. One that passes already still gates the task, but proves nothing."""

import asyncio
from contextlib import suppress

from loki.core.commands.session import Activity
from loki.core.commands.tasks import OwnCheckTried
from loki.core.task import Origin, TaskRecord
from loki.store.ledger import Ledger
from loki.workspace.base import Caller, Workspace

_PATIENCE = 60  # without the work a check may well hang, waiting for a server that is not there yet


async def try_own_check(ledger: Ledger, workspace: Workspace, task: TaskRecord, commit: str) -> None:
    """The workspace shows `commit`, and does so again afterwards. Any failure just counts as red."""
    is_known_to_fail = task.origin in (Origin.REPAIR, Origin.REVIEW)
    if not task.check or task.check_passed_before is not None or is_known_to_fail:
        return
    if shared := ledger.state.checks.find(task.check):
        ledger.apply(OwnCheckTried(task.id, passed=shared.gate == "gating"))
        return
    ledger.apply(Activity(task.id, f"checking before the work: {task.check}", is_step=True))
    passed = False
    with suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            passed = (await workspace.run(task.check, Caller(task_id=task.id))).passed
    ledger.apply(OwnCheckTried(task.id, passed))
    await workspace.check_out(commit)
