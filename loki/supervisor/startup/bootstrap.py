"""The bootstrap phase: takes the locks, verifies what is needed, and opens or reopens the session."""

import asyncio
import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from loki.contract.base import now
from loki.contract.errors import ErrorCode, LokiError
from loki.contract.settings import Settings
from loki.contract.status import Phase, Provider, SessionStatus
from loki.core.commands.session import FailuresRetried, RunBegan, RunReady
from loki.core.launch import Launch
from loki.core.life import Ended, Ending
from loki.core.state import Planning, RunRecord, SessionRecord, State
from loki.repository import bases
from loki.repository.branch import Branch
from loki.repository.convention import Convention
from loki.repository.repo import Repo
from loki.sandbox.tree import ProcessTree
from loki.sessions.reading import read, repo_of
from loki.sessions.writing import end_leftovers, reopen
from loki.store import attachments, lock, visits
from loki.store.home import RepoSessions, SessionFiles, private
from loki.store.ledger import Ledger
from loki.supervisor.phase import phase
from loki.supervisor.startup import preflight, recovery
from loki.supervisor.startup.run_config import RunConfig
from loki.waiting import offload
from loki.workspace.base import Workspaces
from loki.workspace.local_workspaces import LocalWorkspaces
from loki.workspace.machine import Machine
from loki.workspace.pool import Pool
from loki.workspace.shell import Shell


@dataclass(frozen=True)
class Process:
    """The supervisor's own process."""

    marker: str
    children: ProcessTree
    temp: Path


@dataclass(frozen=True)
class Opened:
    """A session that is ready to run."""

    ledger: Ledger
    settings: Settings
    verbose: bool
    branch: Branch
    workspaces: Workspaces
    local_workspaces: LocalWorkspaces
    """Where the user can work. They are the same, unless the run is on a cluster."""
    shell: Shell
    """For the user's own tools, such as `git push`, which run in the checkout."""
    lock: BinaryIO
    notices: list[str]
    after_event: int
    launch: Launch
    earlier_ending: Ending | None
    """How the run before this one has ended."""


async def bootstrap(launch: Launch, process: Process, held_open: ExitStack) -> Opened:
    """`held_open` gets what lasts as long as the run. A refused start leaves nothing behind."""
    sessions = RepoSessions(launch.session.parent) if launch.session else RepoSessions.of(launch.git_dir)
    starting = held_open.enter_context(await lock.await_turn(sessions.start_lock))
    await offload(end_leftovers, sessions)
    files = SessionFiles(launch.session) if launch.session else sessions.new()
    earlier = None
    if launch.session:
        held = held_open.enter_context(await offload(_lock, files))
        await offload(visits.require_none, files)
        earlier = await offload(reopen, files)
    earlier_life = earlier.state.life if earlier else None
    repo = repo_of(earlier.state) if earlier else Repo(launch.root, launch.git_dir)
    config = await offload(RunConfig.of, launch, earlier, repo)
    settings = config.settings
    machine, (provider, notices, cluster) = await asyncio.gather(
        offload(Machine, files.id, repo, settings, process.children, private(process.temp)),
        preflight.verify(launch, config, sessions, repo, process.children, process.temp),
    )

    if not earlier:
        private(files.folder)
        held = held_open.enter_context(await offload(_lock, files))
    lock.leave_word(held, "")
    branch = Branch(repo, files.id)
    pool = Pool(files.worktrees, branch)
    held_open.callback(pool.close)

    def begin() -> tuple[Ledger, int, list[str]]:
        ledger = earlier or Ledger(files, _new_state(launch, files, branch, provider))
        ledger.secrets.learn(config.copied_secrets)
        after_event = ledger.last_event
        branch.signs = repo.wants_signatures()
        recovered = []
        if earlier:
            recovered = recovery.recover(ledger, branch, pool, launch)
        else:
            branch.point_at(ledger.state.tip)
        branch.convention = Convention.of(repo.git, ledger.state.base, settings.commit.template)
        taken = _take_order(ledger, launch, config, config.record(provider, process.marker, os.getpid()), repo)
        if files.attachments.is_dir():
            machine.attachments = files.attachments
        ledger.save()
        sessions.make_latest(files)
        return ledger, after_event, [*launch.notices, *taken, *notices, *recovered]

    ledger, after_event, all_notices = await offload(begin)
    starting.close()
    local = LocalWorkspaces(pool, machine, ledger.apply)
    workspaces: Workspaces = local
    if cluster:
        from loki.cluster.workspaces import ClusterWorkspaces  # a local run loads nothing of it

        workspaces = ClusterWorkspaces(cluster, ledger, branch, settings, local)
    return Opened(
        ledger=ledger,
        settings=settings,
        verbose=launch.options.verbose,
        branch=branch,
        workspaces=workspaces,
        local_workspaces=local,
        shell=machine.shell,
        lock=held,
        notices=[ledger.secrets.conceal(notice) for notice in all_notices],
        after_event=after_event,
        launch=launch,
        earlier_ending=earlier_life.ending if isinstance(earlier_life, Ended) else None,
    )


def _lock(files: SessionFiles) -> BinaryIO:
    """A command, or a supervisor that is ending, has the lock only for a moment. One that runs is not waited for."""
    held = lock.acquire(files.lock, patience=0.5)
    if not held and read(files).status not in (SessionStatus.RUNNING, SessionStatus.PAUSED):
        held = lock.acquire(files.lock, patience=10)
    if not held:
        cause = f"Session {files.id} is active already."
        raise LokiError(ErrorCode.SESSION_ALREADY_RUNNING, cause, f"Watch it with `loki status --watch -s {files.id}`.")
    return held


def _new_state(launch: Launch, files: SessionFiles, branch: Branch, provider: Provider) -> State:
    repo = branch.repo
    base = launch.base or repo.head() or repo.initialise()
    session = SessionRecord(
        id=files.id,
        prd_path=launch.prd_path,
        started_in=launch.started_in,
        repository=str(repo.root),
        git_dir=str(repo.git_dir),
        branch=branch.name,
        started_at=now(),
        updated_at=now(),
    )
    target = launch.target or bases.checked_out(repo)
    plan = Planning(only=launch.plan_only)
    return State(session=session, run=RunRecord(provider), base=base, tip=base, target=target, plan=plan)


def _take_order(ledger: Ledger, launch: Launch, config: RunConfig, run: RunRecord, repo: Repo) -> list[str]:
    """Returns what the user should know."""
    delivery = config.delivery
    if delivery.merge_into == "":  # the repository is new, and has only now got its branch
        delivery = replace(delivery, merge_into=repo.branch())
    if launch.retries_failures:
        ledger.apply(FailuresRetried())
    ledger.apply(RunBegan(run, delivery, config.phases_left_out(delivery)))
    notices = [launch.reading.summary, *launch.reading.notices] if launch.reading else []
    with phase(ledger, Phase.BOOTSTRAP):
        if launch.reading:
            attachments.keep(ledger.files, launch.reading.attachments, ledger.secrets)
        replies = [ledger.apply(command) for command in launch.commands(config.settings)]
    ledger.apply(RunReady())
    return [*notices, *filter(None, replies)]
