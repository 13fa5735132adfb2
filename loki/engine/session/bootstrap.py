"""The bootstrap phase: takes the locks, verifies what is needed, and opens or reopens the session."""

import asyncio
import os
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from loki.contract.base import now
from loki.contract.errors import ErrorCode, LokiError
from loki.contract.session import Session
from loki.contract.status import Phase, PhaseStatus, Provider, SessionStatus
from loki.engine.launch import Launch
from loki.engine.records import orders
from loki.engine.records.board import Board
from loki.engine.records.facts import set_working
from loki.engine.records.ledger import Ledger
from loki.engine.run import Run
from loki.engine.session import preflight, recovery
from loki.engine.session.terms import Terms
from loki.operations import remote
from loki.operations.housekeeping import branch_of
from loki.repository.branch import Branch
from loki.repository.repo import Repo
from loki.sandbox.tree import ProcessTree
from loki.store import lock
from loki.store.home import RepoSessions, SessionFiles, private
from loki.store.state import State
from loki.workspace.environment import Environment
from loki.workspace.pool import Pool


@dataclass
class Opened:
    run: Run
    lock: BinaryIO
    notices: list[str]
    after_event: int


async def bootstrap(launch: Launch, family: ProcessTree, marker: str, temp: Path, held_open: ExitStack) -> Opened:
    """`held_open` gets what lasts as long as the run: the locks, and git's processes."""
    shelf = RepoSessions(launch.session.parent) if launch.session else RepoSessions.of(launch.git_dir)
    private(shelf.folder)
    held_open.enter_context(_lock(shelf.lock, shelf, patience=0.5))
    files = SessionFiles(launch.session) if launch.session else shelf.new()
    if launch.session:
        held = held_open.enter_context(_lock(files.lock, shelf, patience=10))
    earlier = remote.reopen(files) if launch.session else None
    repo = branch_of(earlier.state).repo if earlier else Repo(launch.root, launch.git_dir)
    terms = Terms.of(launch, earlier, repo)
    environment = asyncio.get_running_loop().run_in_executor(None, Environment, repo.root, repo.git_dir)
    provider, notices = await preflight.verify(launch, terms, shelf, repo, family, private(temp))
    if not earlier:
        private(files.folder)
        held = held_open.enter_context(_lock(files.lock, shelf, patience=10))
    ledger = earlier or Ledger(files, _new_state(launch, files, repo, provider, marker))
    lock.leave_word(held, "")
    after_event = ledger.events.last_id
    branch = held_open.enter_context(closing(Branch(repo, files.id)))
    branch.signs = repo.wants_signatures()
    pool = Pool(files.worktrees, branch)
    if launch.session:
        notices += recovery.recover(ledger, branch, pool, launch.follows_up)
    else:
        branch.point_at(ledger.state.tip)
    board = Board(ledger)
    _begin(ledger, launch, board, provider, marker)
    with ledger.phase(Phase.BOOTSTRAP):
        terms.write_into(ledger, repo)
        notices = [*launch.notices, *orders.take(launch, ledger, board), *notices]
    board.rebuild()
    run = Run(ledger, board, terms.settings, family, branch, pool, await environment, temp, launch.options.verbose)
    ledger.move_session("run")
    ledger.save()
    shelf.make_latest(files)
    return Opened(run, held, [*map(ledger.secrets.conceal, notices)], after_event)


def _lock(path: Path, shelf: RepoSessions, patience: float) -> BinaryIO:
    if held := lock.acquire(path, patience):
        return held
    live = f"Session {id}" if (id := lock.live_session(shelf)) else "A session"
    raise LokiError(
        ErrorCode.SESSION_ALREADY_RUNNING,
        f"{live} is active in this repository, which can have one at a time.",
        "Watch it with `loki status --watch`. "
        "To begin anew, run `loki stop` and pass `--new`; if it is paused, `loki resume` goes on.",
    )


def _new_state(launch: Launch, files: SessionFiles, repo: Repo, provider: Provider, marker: str) -> State:
    base = repo.head() or repo.initialise()
    session = Session(
        id=files.id,
        prd_path=launch.prd_path,
        provider=provider,
        status=SessionStatus.STARTING,
        started_at=now(),
        updated_at=now(),
        branch=Branch(repo, files.id).name,
        repository=str(repo.root),
        base_commit=base,
    )
    return State(session=session, git_dir=str(repo.git_dir), tip=base, run=marker, plan_only=launch.plan_only)


def _begin(ledger: Ledger, launch: Launch, board: Board, provider: Provider, marker: str) -> None:
    state, session = ledger.state, ledger.session
    if launch.session:
        orders.retry_failures(launch, ledger, board)
        ledger.move_session("reopen")
        for info in state.phases:
            info.status, info.detail = PhaseStatus.PENDING, None
    session.reason = session.next_step = session.exit_code = session.ended_at = None
    session.pid, session.provider, state.run, state.died = os.getpid(), provider, marker, False
    set_working(session.spans, True)
    verb = "resumed" if launch.session else "started"
    ledger.emit(
        "session:resumed" if launch.session else "session:started",
        f"session {session.id} {verb} on {session.branch}",
        status=session.status,
    )
