"""A supervisor's process that only tries one commit. It takes no lock, asks no model and changes no session."""

import asyncio
from collections.abc import Callable

from loki.core.launch import Launch
from loki.repository.branch import Branch
from loki.repository.repo import Repo
from loki.store.failures import as_user_error
from loki.store.home import SessionFiles
from loki.supervisor.checks.checker import Checker
from loki.supervisor.review.trial import Trial
from loki.supervisor.scratch import scratch_ledger
from loki.supervisor.startup.bootstrap import Process
from loki.supervisor.startup.run_config import RunConfig
from loki.waiting import offload
from loki.workspace.local_workspaces import LocalWorkspaces
from loki.workspace.machine import Machine
from loki.workspace.pool import Pool


async def try_commit(launch: Launch, process: Process, answer: Callable[[object], bool], replies: int) -> None:
    """Answer with what the trial finds. The work ends early if nobody reads the pipe `replies` any more."""
    loop = asyncio.get_running_loop()
    work = asyncio.create_task(_try(launch, process))

    def caller_has_gone() -> None:
        loop.remove_reader(replies)
        work.cancel()

    loop.add_reader(replies, caller_has_gone)
    await asyncio.wait([work])
    loop.remove_reader(replies)
    if not work.cancelled():
        error = work.exception()
        answer(as_user_error(error) if error else work.result())


async def _try(launch: Launch, process: Process) -> object:
    assert launch.trial
    trial = await offload(_assemble, launch, process)
    try:
        if launch.verifies:
            return await trial.verdicts(launch.trial)
        return await trial.faults(launch.trial)
    finally:
        await trial.workspaces.end()
        await trial.workspaces.tear_down()


def _assemble(launch: Launch, process: Process) -> Trial:
    """The records and the worktree lie in the process's temp folder, which its guard removes."""
    assert launch.session
    files = SessionFiles(launch.session)
    repo = Repo(launch.root, launch.git_dir)
    ledger = scratch_ledger(files, repo, process)
    settings = RunConfig.of(launch, ledger, repo).settings
    machine = Machine(files.id, repo, settings, process.children, process.temp)
    workspaces = LocalWorkspaces(Pool(ledger.files.worktrees, Branch(repo, files.id)), machine, ledger.apply)
    checker = Checker(ledger, settings)
    checker.bars.load(files.folder / "results.json")
    return Trial(ledger, workspaces, checker)
