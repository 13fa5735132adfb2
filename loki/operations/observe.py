"""Reads a session from outside. Nothing here writes, and nothing here needs a supervisor."""

import select
import time
from collections import Counter
from collections.abc import Iterator

from loki.contract.base import now
from loki.contract.errors import Exit
from loki.contract.session import Overview, SessionStatusResponse, TaskSummary
from loki.contract.status import SESSION_MOVES, TASK_MOVES, PhaseStatus, TaskStatus, move
from loki.engine.halt import RESUME
from loki.engine.records.facts import set_working
from loki.store import lock, state
from loki.store.home import SessionFiles
from loki.store.state import State


def read(files: SessionFiles) -> State:
    """The state as it truly is: a session that nobody holds the lock of does not run."""
    alive = lock.is_held(files.lock)
    stored = state.load(files.state)
    if not alive and not stored.session.status.ended and not lock.is_held(files.lock):
        mark_dead(files, stored)
    return stored


def mark_dead(files: SessionFiles, stored: State) -> None:
    session = stored.session
    session.status = move(SESSION_MOVES, session.status, "fail")
    session.reason = lock.last_word(files.lock) or "The supervisor died: it was killed, or the machine went down."
    session.next_step, session.exit_code, session.ended_at = RESUME, Exit.FAILED, session.updated_at
    stored.died = True
    for task in stored.tasks:
        if task.status is TaskStatus.RUNNING:  # its CLI may not have saved what it was told last
            task.progress.briefed = False
    come_to_rest(stored)


def come_to_rest(stored: State) -> None:
    """Nothing runs any more. An interrupted task is ready to go on."""
    stored.session.pid, stored.agents.active = None, 0
    for spans in (
        stored.session.spans,
        *(each.spans for each in stored.tasks),
        *(each.spans for each in stored.phases),
    ):
        set_working(spans, False, stored.session.ended_at)
    for task in stored.tasks:
        if task.status is TaskStatus.RUNNING:
            task.status = move(TASK_MOVES, move(TASK_MOVES, task.status, "wait"), "queue")
            task.activity = None
    for info in stored.phases:
        if info.status is PhaseStatus.RUNNING:
            info.status, info.ended_at, info.detail = PhaseStatus.STOPPED, stored.session.updated_at, None


def status(stored: State) -> SessionStatusResponse:
    counts = Counter(task.status for task in stored.tasks)
    return SessionStatusResponse(
        session=stored.session,
        tasks=TaskSummary(
            total=len(stored.tasks),
            pending=counts[TaskStatus.PENDING] + counts[TaskStatus.QUEUED],
            running=counts[TaskStatus.RUNNING],
            completed=counts[TaskStatus.COMPLETED],
            failed=counts[TaskStatus.FAILED],
            skipped=counts[TaskStatus.SKIPPED],
        ),
        agents=stored.agents,
        phases=stored.phases,
        active_tasks=[task.public() for task in stored.tasks if task.status is TaskStatus.RUNNING or task.question],
        usage=stored.usage,
        notes=stored.notes,
        checks=stored.checks or [],
        cooldowns=[each for each in stored.cooldowns if each.until > now()],
        warnings=stored.warnings,
        jobs=stored.jobs,
        max_attempts=stored.max_attempts,
        budget=stored.budget,
    )


def overview(stored: State) -> Overview:
    return Overview(status=status(stored), tasks=[task.public() for task in stored.tasks])


def beats(files: SessionFiles, interval: float | None) -> Iterator[bool]:
    """True at once and after each interval while the session lives; False, the moment it has ended."""
    from loki.store import channel

    while lock.is_held(files.lock):
        yield True
        connection = channel.connect(files.socket)
        if not connection:  # it is starting or ending
            time.sleep(0.01)
            continue
        with connection:
            closed = select.poll()
            closed.register(connection, select.POLLIN)
            while not closed.poll(interval and interval * 1000):
                yield True
    yield False


def await_end(files: SessionFiles) -> None:
    for _ in beats(files, None):
        pass


def watch(files: SessionFiles, interval: float) -> Iterator[Overview]:
    """The same object comes again while nothing has changed."""
    seen, latest = None, None
    for alive in beats(files, interval):
        found = files.state.stat()
        stamp = (found.st_ino, found.st_mtime_ns, found.st_size, alive)
        if stamp != seen or not latest:
            seen, latest = stamp, overview(read(files))
        yield latest
