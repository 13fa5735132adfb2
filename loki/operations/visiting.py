"""The visitor's side of `shell` and `attach`: it asks for a room, and says when the visitor has left."""

import itertools
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from loki.contract.errors import ErrorCode, LokiError, conflict
from loki.contract.requests import LeaveRequest, LocalOptions, VisitRequest
from loki.contract.visits import Room
from loki.core.launch import Copy, Launch
from loki.core.state import State
from loki.core.task import Landed
from loki.operations.starting import replies_to
from loki.sessions.reading import branch_of, read, repo_of
from loki.sessions.writing import taken_over
from loki.store import channel, lock, visits
from loki.store.home import SessionFiles

_PATIENCE = 60
_HOST_HAS_GONE = "The session ended meanwhile. `loki resume` goes on from the files as you have left them."

Farewell = Callable[[], list[str]]


@dataclass
class Visit:
    """Files that are the caller's for the length of a `with` block."""

    session_id: str
    task_id: str | None
    """The task whose own files these are. None means that they are a copy of `commit`."""
    commit: str
    path: Path
    env: dict[str, str]
    """The whole environment for a program that runs there."""
    argv: list[str]
    """After `attach`: the command that opens the task's conversation."""
    notices: list[str]
    outcome: list[str] = field(default_factory=list)
    """Once the block has ended: what has come of the visit."""


@contextmanager
def visit(files: SessionFiles, task_id: str | None, attach: bool, sandbox: bool | None) -> Iterator[Visit]:
    state = read(files)
    task = None if task_id is None else state.find_task(task_id)
    launch = _order(files, state, sandbox)
    if task and (attach or not isinstance(task.state, Landed)):
        launch.visit = VisitRequest(task_id=task.id, attach=attach)
        commit = state.tip
        held = lock.acquire(visits.task_lock(files, task.id), patience=0.2)
        if not held:
            raise conflict(f"A `loki shell` or `loki attach` is open in {task.id} already.", "Leave that one first.")
    else:
        commit = task.state.commit if task and isinstance(task.state, Landed) else branch_of(state).tip() or state.tip
        number, held = _free_copy(files)
        launch.copy_of = Copy(number=number, commit=commit)
    with held:
        room, farewell = _task_room(files, launch, launch.visit) if launch.visit else _from_errand(launch)
        own_task = launch.visit.task_id if launch.visit else None
        opened = Visit(files.id, own_task, commit, Path(room.path), _environment(room), _argv(room), room.notices)
        try:
            yield opened
        finally:
            held.close()
            opened.outcome = farewell()


def _order(files: SessionFiles, state: State, sandbox: bool | None) -> Launch:
    repo = repo_of(state)
    flags = {} if sandbox is None else {"sandbox": {"enabled": sandbox}}
    return Launch(root=repo.root, git_dir=repo.git_dir, session=files.folder, options=LocalOptions(), flags=flags)


def _free_copy(files: SessionFiles) -> tuple[int, BinaryIO]:
    """Each open shell has a copy of its own. Copies are reused, so what setup has installed survives."""
    attempts = ((number, lock.acquire(visits.copy_lock(files, number), 0.02)) for number in itertools.count(1))
    return next((number, held) for number, held in attempts if held)


def _task_room(files: SessionFiles, launch: Launch, request: VisitRequest) -> tuple[Room, Farewell]:
    """A live supervisor lends the files. Without one an errand does, and no supervisor starts until the visit ends."""

    def farewell() -> list[str]:
        return [channel.ask(files.socket, LeaveRequest(task_id=request.task_id)) or _HOST_HAS_GONE]

    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        if reply := channel.ask(files.socket, request):
            return Room.model_validate(reply), farewell
        with taken_over(files) as ledger:  # this also ends whatever a killed supervisor has left running
            has_ended = ledger is not None
        if has_ended:
            visits.require_none(files, but=visits.task_lock(files, request.task_id))
            return _from_errand(launch)
        time.sleep(0.02)
    raise conflict(f"Session {files.id} is locked, and its supervisor does not answer.", "See `loki status`.")


def _from_errand(launch: Launch) -> tuple[Room, Farewell]:
    replies: Iterator[Any] = replies_to(launch)
    return Room.model_validate(next(replies)), lambda: list(next(replies))


def _environment(room: Room) -> dict[str, str]:
    merged = {**os.environ, **room.variables}
    return {name: value for name, value in merged.items() if value is not None}


def _argv(room: Room) -> list[str]:
    """The CLI is the user's own, and not one of its name among the project's dependencies."""
    if not room.argv:
        return []
    name, *arguments = room.argv
    program = shutil.which(name)
    if not program:
        raise LokiError(ErrorCode.PROVIDER_NOT_AVAILABLE, f"`{name}` is not on your PATH.", "See `loki health`.")
    return [program, *arguments]
