"""The bootstrap phase: takes the locks, verifies what is needed, and opens or reopens the session."""

import asyncio
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from loki.contract.base import now
from loki.contract.errors import ErrorCode, LokiError, conflict, invalid
from loki.contract.session import Check, Session
from loki.contract.settings import Settings
from loki.contract.status import Phase, PhaseStatus, Provider, SessionStatus, TaskStatus
from loki.contract.text import count, some
from loki.engine import delivery, planning, preflight, recovery, remote, replan
from loki.engine.board import Board
from loki.engine.commands import Commands
from loki.engine.housekeeping import branch_of
from loki.engine.launch import Launch
from loki.engine.ledger import Ledger
from loki.engine.run import Run
from loki.engine.waiting import offload
from loki.process.family import Family
from loki.store import config, lock
from loki.store.home import SessionFiles, Shelf, private
from loki.store.state import Delivery, State
from loki.workspace.branch import Branch
from loki.workspace.pool import Pool
from loki.workspace.repo import Repo


@dataclass
class Opened:
    run: Run
    lock: BinaryIO
    notices: list[str]
    after_event: int


async def bootstrap(launch: Launch, family: Family, marker: str, temp: Path, locks: ExitStack) -> Opened:
    files = SessionFiles(launch.session) if launch.session else None
    shelf = Shelf(files.folder.parent) if files else Shelf.of(launch.git_dir)
    private(shelf.folder)
    locks.enter_context(_lock(shelf.lock, shelf, patience=0.5))
    held = files and locks.enter_context(_lock(files.lock, shelf, patience=10))
    ledger = remote.reopen(files) if files else None
    repo = branch_of(ledger.state).repo if ledger else Repo(launch.root, launch.git_dir)
    given = _given(launch, ledger)
    settings = config.load(repo.root, given)
    wanted = _delivery(launch, ledger, repo)
    named = {task.provider for task in (launch.reading and launch.reading.plan and launch.reading.plan.tasks) or []}
    if ledger:
        named |= {task.provider for task in ledger.state.tasks if task.status is not TaskStatus.COMPLETED}
        settings.provider = settings.provider or ledger.session.provider

    # The providers answer while git is asked; if both object, git's objection is the one to hear first.
    looked, chosen = await asyncio.gather(
        offload(_look, launch, shelf, repo, settings, wanted),
        preflight.choose_providers(settings, set(filter(None, named)), family, private(temp)),
        return_exceptions=True,
    )
    if isinstance(looked, BaseException):
        raise looked
    if isinstance(chosen, BaseException):
        raise chosen
    (head, notices), (provider, payers) = looked, chosen

    if not ledger or not held:
        files = shelf.new()
        private(files.folder)
        held = locks.enter_context(_lock(files.lock, shelf, patience=10))
        ledger = Ledger(files, _new_state(launch, files, repo, provider, head or repo.initialise(), marker))
    lock.leave_word(held, "")
    after_event = ledger.events.last_id
    branch = locks.enter_context(closing(Branch(repo, ledger.session.id)))
    pool = Pool(ledger.files.worktrees, branch)
    branch.signs = repo.wants_signatures()
    if launch.session:
        notices += recovery.recover(ledger, branch, pool, follow_up=bool(launch.request or launch.reading))
    else:
        branch.point_at(ledger.state.tip)
    board = Board(ledger)
    _begin(ledger, launch, board, provider, marker)
    with ledger.phase(Phase.BOOTSTRAP):
        _configure(ledger, settings, given, wanted)
        notices += _take_order(launch, ledger, board)
    board.rebuild()
    ledger.move_session("run")
    ledger.save()
    shelf.make_latest(ledger.files)
    run = Run(ledger, board, settings, family, branch, pool, temp, launch.options.verbose)
    return Opened(run, held, [*map(ledger.secrets.conceal, [*launch.notices, *notices, *payers])], after_event)


def _lock(path: Path, shelf: Shelf, patience: float) -> BinaryIO:
    if held := lock.acquire(path, patience):
        return held
    live = next((f"Session {files.id}" for files in shelf.sessions() if lock.is_held(files.lock)), "A session")
    raise LokiError(
        ErrorCode.SESSION_ALREADY_RUNNING,
        f"{live} is active in this repository, which can have one at a time.",
        "Watch it with `loki status --watch`, thaw it with `loki resume`, or end it with `loki stop` and use `--new`.",
    )


def _given(launch: Launch, ledger: Ledger | None) -> config.Layer:
    """A resume keeps what earlier flags and variables said, unless it is told otherwise."""
    earlier = _each_text(ledger.state.given, ledger.secrets.reveal) if ledger else {}
    given = config.merge(config.from_environment(), launch.flags)
    if ledger and given.get("provider", ledger.session.provider) != ledger.session.provider:
        earlier.pop("model", None)
    return config.merge(earlier, given)


def _delivery(launch: Launch, ledger: Ledger | None, repo: Repo) -> Delivery:
    """A follow-up is delivered only if it asks for that itself."""
    options = launch.options
    wanted = ledger.state.delivery.model_copy(deep=True) if ledger else Delivery()
    if ledger and ledger.session.status is SessionStatus.COMPLETED and (launch.request or launch.reading):
        wanted = Delivery()
    if options.merge:
        wanted.merge_into = repo.branch() if repo.git_dir.exists() else ""
        if wanted.merge_into is None:
            raise conflict("`--merge` needs a branch to merge into, and HEAD is detached.", "Run `git switch BRANCH`.")
    wanted.pr |= options.pr
    if options.deploy:
        wanted.deploy, wanted.deployment = True, "none"
    return wanted


def _look(
    launch: Launch, shelf: Shelf, repo: Repo, settings: Settings, wanted: Delivery
) -> tuple[str | None, list[str]]:
    preflight.require_tools(settings, repo)
    head, notices = repo.head(), []
    if missing := [path for path in settings.sandbox.writable if not Path(path).expanduser().exists()]:
        notices.append(f"`[sandbox] writable` has no effect on {some(missing)} until you create it.")
    if not launch.session:
        if repo.root == Path.home().resolve():
            raise invalid("Your home folder is no project.", "Run `git init` in the project's own folder.")
        preflight.require_no_unfinished(launch, shelf, repo)
        spec = Path(launch.prd_path) if launch.prd_path else None
        if not head:
            repo.require_new_folder([spec, *_named_spec(launch, spec)])
            notices.append("This is a new project, so it gets a git repository with an empty first commit.")
        elif left_out := [
            path for path in repo.uncommitted() if repo.root / path not in (spec, repo.root / "loki.toml")
        ]:
            notices.append(
                f"The base is HEAD ({head[:7]}), which leaves out {count(len(left_out), 'uncommitted path')}."
            )
    delivery.require_means(wanted, settings, repo)
    return head, notices


def _named_spec(launch: Launch, task_file: Path | None) -> list[Path]:
    plan = launch.reading and launch.reading.plan
    return [(task_file.parent / plan.spec).resolve()] if task_file and plan and plan.spec else []


def _new_state(launch: Launch, files: SessionFiles, repo: Repo, provider: Provider, base: str, marker: str) -> State:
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
        if session.status is SessionStatus.FAILED and not state.died and not launch.request:
            state.repair_rounds = state.review_rounds = 0
            Commands(ledger, board).reopen(board.having(TaskStatus.FAILED))
        ledger.move_session("reopen")
        for info in state.phases:
            info.status, info.detail = PhaseStatus.PENDING, None
    session.reason = session.next_step = session.exit_code = session.ended_at = None
    session.pid, session.provider, state.run, state.died = os.getpid(), provider, marker, False
    verb = "resumed" if launch.session else "started"
    ledger.emit(
        "session:resumed" if launch.session else "session:started",
        f"session {session.id} {verb} on {session.branch}",
        status=session.status,
    )


def _configure(ledger: Ledger, settings: Settings, given: config.Layer, wanted: Delivery) -> None:
    state, conceal = ledger.state, ledger.secrets.conceal
    state.given = _each_text({key: value for key, value in given.items() if key != "timeout"}, ledger.secrets.mask)
    state.jobs, state.max_attempts, state.budget = settings.jobs, settings.attempts, settings.budget
    if wanted.merge_into == "":  # the repository is new, and has only now got its branch
        wanted.merge_into = branch_of(state).repo.branch()
    state.delivery = wanted
    before = ([check.command for check in state.checks or []], state.setup)
    if settings.checks is not None:
        known = {check.command: check for check in state.checks or []}
        state.checks = [
            known.get(command) or Check(command=command) for command in dict.fromkeys(map(conceal, settings.checks))
        ]
    if settings.setup and not (state.setup and state.setup.command == conceal(settings.setup)):
        state.setup = Check(command=conceal(settings.setup))
    if before != ([check.command for check in state.checks or []], state.setup):
        state.tested = None
    for phase, requested in delivery.phases(wanted, settings).items():
        if not requested:
            ledger.phase_info(phase).status = PhaseStatus.NOT_REQUESTED


def _take_order(launch: Launch, ledger: Ledger, board: Board) -> list[str]:
    state, reading = ledger.state, launch.reading
    if launch.request:
        planned = launch.options.mode == "plan"
        ledger.hear("request", launch.request, None if planned else ledger.unused_id("prompt"))
    if not reading:
        return []
    notices = [reading.summary, *reading.notices]
    state.source, state.tested, state.review_rounds = launch.source, None, 0
    if reading.text.strip():
        ledger.hear("spec", reading.text)
    if not reading.plan:
        state.to_plan = "replan" if state.tasks else "spec"
    elif launch.session:
        notices.append(replan.apply(ledger, board, reading.plan))
    else:
        planning.adopt(ledger, reading.plan)
    return notices


def _each_text(layer: config.Layer, change: Callable[[str], str]) -> config.Layer:
    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: walk(each) for key, each in value.items()}
        if isinstance(value, list):
            return [walk(each) for each in value]
        return change(value) if isinstance(value, str) else value

    return {key: walk(value) for key, value in layer.items()}
