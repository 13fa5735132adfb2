"""A dry run: what would run, worked out without a provider, a repository or a write."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from loki.contract.plan import Preview, Reading, TaskFile
from loki.contract.status import TaskStatus
from loki.contract.text import count, some
from loki.engine.launch import Launch
from loki.engine.records import orders
from loki.engine.records.board import Board
from loki.engine.records.facts import record_of, request_task
from loki.engine.records.ledger import Ledger
from loki.engine.records.order import Order
from loki.operations import observe
from loki.repository.repo import Repo
from loki.spec import detect
from loki.store import config
from loki.store.home import SessionFiles, private
from loki.store.secrets import Secrets
from loki.store.state import Delivery, TaskRecord


@dataclass
class _Work:
    """The tasks, and the commands that come with them."""

    tasks: list[TaskRecord]
    origin: str
    setup: str | None
    checks: list[str] | None
    given: config.Layer


def preview(launch: Launch) -> Preview:
    reading, work = _of_session(launch, SessionFiles(launch.session)) if launch.session else _of_new_session(launch)
    settings = config.load(launch.root, work.given, config.from_environment(), launch.flags)
    if launch.options.deploy:
        from loki.engine.phases import delivery

        delivery.require_means(Delivery(deploy=True), settings, Repo(launch.root, launch.git_dir))
    found_setup, found_checks = detect.commands(launch.root)
    sources = [
        ("the command line", launch.flags.get("checks")),
        (work.origin if "checks" in work.given else "the settings", settings.checks),
        (work.origin, work.checks),
        ("the project" + ", unless the planner names others" * (reading.mode == "plan"), found_checks or None),
    ]
    source, checks = next(((name, checks) for name, checks in sources if checks is not None), (None, []))
    setup, conceal = settings.setup or work.setup or found_setup, Secrets().conceal
    tasks, order = {task.id: task for task in work.tasks if task.status.open}, Order(work.tasks)
    return Preview(
        mode=reading.mode,
        summary=reading.summary,
        tasks=[tasks[id].public() for id in order.one_by_one() if id in tasks],
        already_done=reading.already_done,
        longest_chain=[id for id in order.longest_chain() if id in tasks],
        setup=setup and conceal(setup),
        checks=[*map(conceal, checks)],
        checks_from=source,
        notices=reading.notices,
    )


def _of_new_session(launch: Launch) -> tuple[Reading, _Work]:
    reading = launch.reading or Reading(mode="plan", summary="A new session would plan the request.", text="")
    if launch.request and launch.options.mode != "plan":
        plan = TaskFile(tasks=[request_task("prompt-1", launch.request)])
        reading = Reading(
            mode="import", summary="A new session would take the request as one task.", text="", plan=plan
        )
    plan, conceal = reading.plan or TaskFile(tasks=[]), Secrets().conceal
    tasks = [record_of(spec, "", conceal) for spec in plan.tasks]
    for task in tasks:
        task.status = TaskStatus.PENDING if task.depends_on else TaskStatus.QUEUED
    return reading, _Work(tasks, "the task file", plan.setup, plan.checks, {})


def _of_session(launch: Launch, files: SessionFiles) -> tuple[Reading, _Work]:
    """The order is carried out on a copy of the records."""
    with tempfile.TemporaryDirectory(prefix="loki-") as folder:
        state, copy = observe.read(files), SessionFiles(private(Path(folder, files.id)))
        if files.conversation.exists():
            shutil.copy(files.conversation, copy.conversation)
        ledger = Ledger(copy, state)
        board = Board(ledger)
        orders.retry_failures(launch, ledger, board)
        notices = [*launch.notices, *orders.take(launch, ledger, board)]
        board.rebuild()
    if failed := [task.id for task in board.having(TaskStatus.FAILED)]:
        notices.append(f"These tasks would stay failed: {some(failed)}. `loki retry` reopens them.")
    waiting = count(sum(task.status.open for task in state.tasks), "open task")
    reading = Reading(
        mode="plan" if state.to_plan else "import",
        summary=f"Session {files.id} would {'call the planner' if state.to_plan else f'have {waiting}'}.",
        text="",
        already_done=len(board.having(TaskStatus.COMPLETED)),
        notices=notices,
    )
    checks = None if state.checks is None else [check.command for check in state.checks]
    setup = state.setup.command if state.setup else None
    return reading, _Work(state.tasks, "the session", setup, checks or [] if state.detected else checks, state.given)
