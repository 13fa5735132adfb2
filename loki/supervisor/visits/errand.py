"""A supervisor's process that only hosts one visit: to the result, or to a task of a session that has ended."""

from collections.abc import Callable
from pathlib import Path

from loki.core.commands.session import Warn
from loki.core.launch import Launch
from loki.repository.branch import Branch
from loki.repository.repo import Repo
from loki.sessions.writing import apply_to_ended
from loki.store import lock, visits
from loki.store.failures import as_user_error
from loki.store.home import SessionFiles
from loki.supervisor.checks.checker import Checker
from loki.supervisor.scratch import scratch_ledger
from loki.supervisor.startup.bootstrap import Process
from loki.supervisor.startup.run_config import RunConfig
from loki.supervisor.visits.host import Host, Welcome
from loki.waiting import offload
from loki.workspace.local_workspaces import LocalWorkspaces
from loki.workspace.machine import Machine
from loki.workspace.pool import Pool

Answer = Callable[[object], bool]


async def host_visit(launch: Launch, process: Process, answer: Answer) -> None:
    """Answer twice: with the room, and with what the user should know once they have left it."""
    assert launch.session
    try:
        own_lock = visits.host_lock(SessionFiles(launch.session), launch.copy_of.number if launch.copy_of else None)
        with await lock.await_turn(own_lock):
            outcome = await _visit(launch, process, answer)
        answer(outcome)
    except Exception as error:
        answer(as_user_error(error))


async def _visit(launch: Launch, process: Process, welcome: Welcome) -> list[str]:
    assert launch.session
    files = SessionFiles(launch.session)
    folder = visits.copy_folder(files, launch.copy_of.number) if launch.copy_of else files.worktrees
    warnings: list[Warn] = []
    host = await offload(_assemble, launch, process, folder, warnings.append)
    try:
        if launch.copy_of:
            outcome = await host.lend_copy(launch.copy_of.number, launch.copy_of.commit, welcome)
        else:
            assert launch.visit
            host.ledger.apply(launch.visit)
            ended = await host.lend_task(launch.visit.task_id, launch.visit.attach, welcome)
            outcome = await offload(apply_to_ended, files, ended)
    finally:
        await host.workspaces.end()
        problems = await host.workspaces.tear_down()
    return [*(warning.text for warning in warnings), *problems, *filter(None, [outcome])]


def _assemble(launch: Launch, process: Process, folder: Path, warn: Callable[[Warn], object]) -> Host:
    assert launch.session
    files = SessionFiles(launch.session)
    repo = Repo(launch.root, launch.git_dir)
    ledger = scratch_ledger(files, repo, process)
    settings = RunConfig.of(launch, ledger, repo).settings
    branch = Branch(repo, files.id)
    pool = Pool(folder, branch)
    pool.recover()
    machine = Machine(files.id, repo, settings, process.children, process.temp)
    return Host(files, ledger, branch, LocalWorkspaces(pool, machine, warn), Checker(ledger, settings))
