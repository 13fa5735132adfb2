"""Runs `teardown` for a session whose supervisor died before it could."""

import asyncio
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from loki.repository.repo import Repo
from loki.sandbox.tree import ProcessTree
from loki.store import config
from loki.workspace import tenancy
from loki.workspace.machine import Machine
from loki.workspace.pool import Pool


def tear_down(session_id: str, repo: Repo, given: config.Layer, pool: Pool) -> list[str]:
    """Returns how it has failed. `given` are the settings that the session has kept. The caller holds its lock."""
    if not any(pool.folder.glob(f"*/{tenancy.DUE_FILE}")):
        return []
    settings = config.load(repo.root, given, config.from_environment())
    pool.recover()

    async def run(temp: Path) -> list[str]:
        machine = Machine(session_id, repo, settings, ProcessTree(os.urandom(6).hex()), temp)
        try:
            await machine.tenancies.tear_down(pool.worktrees())
        finally:
            machine.close()
        return machine.tenancies.problems

    # It runs in a thread, since the caller may have an event loop of its own.
    with tempfile.TemporaryDirectory(prefix="loki-") as temp, ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run(Path(temp))).result()
