"""One session's records. Whoever holds the session's lock changes them, and only through this."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from loki.contract.base import now
from loki.contract.conversation import Kind, Message
from loki.contract.event_types import EventType, TaskEventType
from loki.contract.plan import Requirement, TaskFile, TaskSpec
from loki.contract.report import RequirementResult
from loki.contract.session import Check, Note, PhaseInfo
from loki.contract.status import SESSION_MOVES, TASK_MOVES, Phase, PhaseStatus, TaskStatus, move
from loki.contract.text import clip, one_line
from loki.engine.halt import Halt
from loki.engine.records.facts import find_task, is_settled, record_of, request_task, set_working
from loki.engine.records.memory import Memory
from loki.files import write_atomically
from loki.store import lines, state
from loki.store.conversation import Conversation
from loki.store.events import EventLog
from loki.store.home import SessionFiles
from loki.store.logs import Logs
from loki.store.secrets import Secrets
from loki.store.state import Origin, State, TaskRecord

_MOST_WARNINGS = 100


class Ledger(Memory):
    def __init__(self, files: SessionFiles, stored: State) -> None:
        lines.mend(files.conversation)
        super().__init__(files, stored, Conversation(files.conversation), Secrets())
        self.session = stored.session
        self.tasks = {task.id: task for task in stored.tasks}
        self.events = EventLog(files.events, files.id)
        self.logs = Logs(files.logs)
        self.touch: Callable[[], None] = lambda: None
        """Called after each change; the supervisor makes it schedule a save."""
        self.touch_lazily = self.touch
        """The same for what only shows progress, which can wait a little."""
        self.on_event: Callable[[EventType, bytes], None] = lambda type, line: None
        if stored.entries_seen > self.conversation.last_id:  # a reset was cut short, or the file was removed
            self.forget()
        for message in self.conversation.from_user:
            if message.id > stored.entries_seen:  # stored and acknowledged, just before a crash
                self._act_on(message)

    def save(self) -> None:
        self.session.updated_at = now()
        self.session.task_count = len(self.tasks)
        self.session.completed_tasks = sum(task.status is TaskStatus.COMPLETED for task in self.state.tasks)
        state.save(self.files.state, self.state)
        self.logs.flush()

    def emit(self, type: EventType, message: str, **data: Any) -> None:
        line = self.events.add(type, {"message": one_line(self.secrets.conceal(message), 600), **data})
        self.touch()
        self.on_event(type, line)

    def emit_task(self, type: TaskEventType, task: TaskRecord, message: str) -> None:
        self.emit(type, f"{task.id}: {message}", taskId=task.id, status=task.status, attempt=task.attempts)
        self.logs.add(task.id, f"-- {message}")

    def mention(self, text: str) -> None:
        self.emit("session:noted", text, status=self.session.status)

    def warn(self, text: str) -> None:
        text = one_line(self.secrets.conceal(text), 600)
        if text not in self.state.warnings:
            self.state.warnings = [*self.state.warnings, text][-_MOST_WARNINGS:]
            self.emit("session:warned", text, status=self.session.status)

    def move_session(self, event: str) -> None:
        self.session.status = move(SESSION_MOVES, self.session.status, event)
        self.touch()

    def move(self, task: TaskRecord, event: str) -> None:
        task.status = move(TASK_MOVES, task.status, event)
        task.activity = None
        set_working(task.spans, task.status is TaskStatus.RUNNING)
        task.completed_at = None if task.status.open else now()
        self.touch()

    def set_frozen(self, frozen: bool) -> None:
        """Frozen time is no working time, for the session or for what runs in it."""
        running: list[TaskRecord | PhaseInfo] = [task for task in self.state.tasks if task.status is TaskStatus.RUNNING]
        running += [info for info in self.state.phases if info.status is PhaseStatus.RUNNING]
        for spans in (self.session.spans, *(each.spans for each in running)):
            set_working(spans, not frozen)

    def task(self, task_id: str) -> TaskRecord:
        return find_task(self.state, task_id)

    def add_task(self, spec: TaskSpec, origin: Origin = "spec") -> TaskRecord:
        task = record_of(spec, self.session.id, self.secrets.conceal)
        task.progress.origin = origin
        self.tasks[task.id] = task
        self.state.tasks.append(task)
        if origin != "spec":
            self.emit_task("task:added", task, f"added: {task.title}")
        return task

    def add_requirement(self, wanted: Requirement) -> None:
        text = self.secrets.conceal(wanted.text)
        self.state.requirements.append(RequirementResult(id=wanted.id, text=text, tasks=wanted.tasks))

    def adopt(self, file: TaskFile) -> None:
        """Its setup and checks count only where the user has named none."""
        for task in file.tasks:
            self.add_task(task)
        for requirement in file.requirements:
            self.add_requirement(requirement)
        self.set_commands(None if self.state.setup else file.setup, file.checks if self.state.checks is None else None)

    def set_commands(self, setup: str | None, checks: list[str] | None) -> list[str]:
        """None leaves one as it is, and a command that stays keeps what is known of it. Returns which have changed."""
        state, changed = self.state, []
        if setup and (setup := self.secrets.conceal(setup)) != (state.setup and state.setup.command):
            state.setup = Check(command=setup)
            changed.append("the setup")
        if checks is not None:
            known = {check.command: check for check in state.checks or []}
            commands = list(dict.fromkeys(map(self.secrets.conceal, checks)))
            state.checks = [known.get(command) or Check(command=command) for command in commands]
            changed += ["the checks"] * (commands != list(known))
        if changed:
            state.tested = None
        return changed

    def unused_id(self, stem: str) -> str:
        return next(id for number in range(1, len(self.tasks) + 2) if (id := f"{stem}-{number}") not in self.tasks)

    def hear(self, kind: Kind, text: str, task_id: str | None = None) -> Message:
        """The user's words go to the conversation, synced, before anything acts on them."""
        message = self.conversation.add(kind, self.secrets.conceal(text.replace("\r\n", "\n")), task_id)
        self._act_on(message)
        return message

    def _act_on(self, message: Message) -> None:
        self.state.entries_seen = message.id
        self.state.tested = None
        if message.kind == "spec":
            write_atomically(self.files.spec, message.text.encode())
        elif message.kind == "guidance":
            id = next(id for id, entry in self.guidance().items() if entry is message)
            text, task_id = clip(message.text, 1000), message.task_id
            self.state.notes.append(Note(id=id, text=text, task_id=task_id, created_at=message.timestamp))
            if task_id in self.tasks:
                self.tasks[task_id].question = None
        else:
            self.state.repair_rounds = self.state.review_rounds = 0
            for requirement in self.state.requirements:  # the verdicts were on a result that will now change
                requirement.met = requirement.evidence = None
            for check in self.state.checks or []:
                check.passed = None
            if message.task_id:
                self.add_task(request_task(message.task_id, message.text), "request")
            else:
                self.state.to_plan = self.state.to_plan or "request"
        self.touch()

    def forget(self) -> None:
        """Clear the conversation, and all that came from it. Tasks and commits stay."""
        self.conversation.clear()
        self.files.spec.unlink(missing_ok=True)
        self.state.entries_seen, self.state.notes, self.state.requirements, self.state.to_plan = 0, [], [], None
        for task in self.state.tasks:
            task.progress.conversation = None
            task.progress.archived = task.progress.archived or is_settled(task)

    def show_activity(self, task: TaskRecord | None, line: str) -> None:
        """What a task, or else the current phase, does or waits for."""
        if task:
            task.activity = line
        elif self.session.current_phase:
            self.phase_info(self.session.current_phase).detail = line
        self.touch_lazily()

    def phase_info(self, phase: Phase) -> PhaseInfo:
        return next(info for info in self.state.phases if info.phase is phase)

    @contextmanager
    def phase(self, phase: Phase) -> Iterator[PhaseInfo]:
        info = self.phase_info(phase)
        info.status, info.started_at, info.ended_at = PhaseStatus.RUNNING, info.started_at or now(), None
        info.detail = None
        self.session.current_phase = phase
        set_working(info.spans, True)
        self.emit("phase:started", f"{phase} started", phase=phase)
        try:
            yield info
        except BaseException as error:
            failed = error.failed if isinstance(error, Halt) else isinstance(error, Exception)
            info.status, info.ended_at = PhaseStatus.FAILED if failed else PhaseStatus.STOPPED, now()
            info.detail = None
            if failed and not isinstance(error, OSError):
                self.emit("phase:failed", f"{phase} failed", phase=phase)
            raise
        finally:
            set_working(info.spans, False)
        info.status, info.ended_at = PhaseStatus.COMPLETED, now()
        self.emit("phase:completed", f"{phase} completed" + (f": {info.detail}" if info.detail else ""), phase=phase)
