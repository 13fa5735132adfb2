"""What a rule works on: the next state as it takes shape, and the effects that go with it."""

from dataclasses import replace
from datetime import datetime
from functools import singledispatch
from typing import Any

from loki.contract.event_types import EventType, SessionEventType, TaskEventType
from loki.contract.session import PhaseInfo, Span
from loki.contract.status import Phase
from loki.contract.text import one_line
from loki.core.effects import Effect, Event, Log
from loki.core.life import SESSION_MOVES, Life
from loki.core.progress import Progress
from loki.core.state import State, WarningRecord
from loki.core.task import TASK_MOVES, Running, TaskRecord, TaskState
from loki.core.task_table import TaskTable

_MOST_WARNINGS = 100
_LINE_CHARS = 600


class IllegalMove(Exception):
    """Loki's own mistake: a move that the tables do not have."""


class Draft:
    def __init__(self, state: State, now: datetime) -> None:
        self.state = state
        self.now = now
        self.effects: list[Effect] = []

    @property
    def tasks(self) -> TaskTable:
        return self.state.tasks

    def put(self, *tasks: TaskRecord) -> None:
        self.state = replace(self.state, tasks=self.tasks.put(*tasks))

    def progress(self, task_id: str) -> Progress:
        return self.tasks[task_id].progress

    def put_progress(self, task_id: str, progress: Progress) -> None:
        self.put(replace(self.tasks[task_id], progress=progress))

    def running(self, task_id: str) -> TaskRecord:
        """The task that a worker reports on."""
        task = self.tasks[task_id]
        if not isinstance(task.state, Running):
            raise IllegalMove(f"{task_id} is {task.state.tag}, not running")
        return task

    def move(self, task_id: str, target: TaskState) -> None:
        task = self.tasks[task_id]
        if type(target) not in TASK_MOVES[type(task.state)]:
            raise IllegalMove(f"{task_id} cannot go from {task.state.tag} to {target.tag}")
        spans = working(task.spans, isinstance(target, Running), self.now)
        self.put(replace(task, state=target, spans=spans))

    def move_session(self, target: Life) -> None:
        life = self.state.life
        if type(target) not in SESSION_MOVES[type(life)]:
            raise IllegalMove(f"the session cannot go from {life.tag} to {target.tag}")
        self.state = replace(self.state, life=target)

    def phase(self, phase: Phase) -> PhaseInfo:
        return next(info for info in self.state.phases if info.phase is phase)

    def change_phase(self, phase: Phase, **changes: Any) -> None:
        changed = self.phase(phase).model_copy(update=changes)
        phases = tuple(changed if info.phase is phase else info for info in self.state.phases)
        self.state = replace(self.state, phases=phases)

    def mark_untested(self) -> None:
        self.state = replace(self.state, testing=replace(self.state.testing, commit=None))

    def emit(self, type: EventType, message: str, **data: Any) -> None:
        self.effects.append(Event(type, one_line(message, _LINE_CHARS), data))

    def emit_session(self, type: SessionEventType, message: str) -> None:
        self.emit(type, message, status=self.state.status)

    def emit_task(self, type: TaskEventType, task_id: str, message: str) -> None:
        task = self.tasks[task_id]
        self.emit(type, f"{task_id}: {message}", taskId=task_id, status=task.status, attempt=len(task.attempts))
        self.effects.append(Log(task_id, f"-- {message}"))

    def warn(self, text: str, red_check: str | None = None) -> None:
        warning = WarningRecord(one_line(text, _LINE_CHARS), red_check)
        if all(earlier.text != warning.text for earlier in self.state.warnings):
            warnings = (*self.state.warnings, warning)
            self.state = replace(self.state, warnings=warnings[-_MOST_WARNINGS:])
            self.emit_session("session:warned", warning.text)


@singledispatch
def rule(command: object, draft: Draft) -> str | None:
    """Each command has one function registered here. What it returns is the reply."""
    raise IllegalMove(f"there is no rule for {type(command).__name__}")


def working(spans: tuple[Span, ...], at_work: bool, now: datetime) -> tuple[Span, ...]:
    """The spans with one opened or the open one closed, as need be."""
    is_open = bool(spans) and spans[-1].end is None
    if at_work and not is_open:
        return (*spans, Span(start=now))
    if is_open and not at_work:
        start = spans[-1].start
        return (*spans[:-1], Span(start=start, end=max(now, start)))
    return spans
