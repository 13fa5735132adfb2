"""What commands do to a session's records: the same whether a supervisor runs them or the command itself."""

from collections.abc import Callable
from typing import Any

from loki.contract import graph
from loki.contract.base import now
from loki.contract.errors import conflict, invalid
from loki.contract.replies import ActionResponse, InjectInputResponse, StartSessionResponse
from loki.contract.status import SessionStatus, TaskStatus
from loki.contract.text import count, one_line, some
from loki.engine.halt import RESUME
from loki.engine.records.board import Board
from loki.engine.records.facts import BY_USER, is_settled
from loki.engine.records.ledger import Ledger
from loki.engine.records.leftovers import leftovers
from loki.store.state import TaskRecord


class Commands:
    def __init__(self, ledger: Ledger, board: Board) -> None:
        self._ledger, self._board, self._session = ledger, board, ledger.session

    def apply(self, operation: str, arguments: dict[str, Any]) -> ActionResponse:
        command: Callable[..., ActionResponse] = getattr(self, operation)
        stuck = self._session.status.ended and leftovers(self._board)
        reply = command(**arguments)
        if stuck and self._session.next_step == stuck.next_step:  # the advice may just have been followed
            self._session.next_step = still.next_step if (still := leftovers(self._board)) else RESUME
        return reply

    def reply(self, message: str) -> ActionResponse:
        return ActionResponse(session_id=self._session.id, status=self._session.status, message=message)

    def inject(self, text: str, task_id: str | None, wait: bool) -> InjectInputResponse:
        self._require_unfinished()
        task = self._ledger.task(task_id) if task_id is not None else None
        task_id = task.id if task else None
        if task and is_settled(task):
            raise conflict(f"Task {task.id} is {task.status} already.", "Use `loki prompt` to ask for a change.")
        if task and task.progress.held:
            raise conflict(f"The work of {task.id} passes to a later task.", "Send the note without `--task`.")
        answers = bool(task and task.question)
        self._ledger.hear("guidance", f"Q: {task.question}\nA: {text}" if task and answers else text, task_id)
        note = self._ledger.state.notes[-1]
        for running in self._board.having(TaskStatus.RUNNING):
            if task_id in (None, running.id):
                note.receipts[running.id] = "queued"
        self._ledger.emit("input:received", f"note: {one_line(note.text)}", noteId=note.id, taskId=task_id)
        if task and task.status is TaskStatus.FAILED:
            self.reopen([task])
        elif answers:
            self._board.rebuild()
        later = f"{task_id} gets it on its next turn." if task_id else "Every later agent gets it."
        stored = f"Stored and queued for {some(list(note.receipts))}." if note.receipts else "Stored."
        message = stored if task_id and note.receipts else f"{stored} {later}"
        if asking := [each.id for each in self._ledger.state.tasks if each.question]:
            message += f" {asking[0]} still waits for an answer, which needs `--task {asking[0]}`."
        if wait and self._session.status.ended:
            message += " No agent is at work, so there is nothing to wait for."
        return InjectInputResponse(**dict(self.reply(message + self._then_resume())), note=note)

    def prompt(self, text: str) -> StartSessionResponse:
        task_id = self._ledger.unused_id("prompt")
        self._ledger.hear("request", text, task_id)
        self._board.rebuild()
        reply = self.reply(f"Added task {task_id} to session {self._session.id}.")
        return StartSessionResponse(**dict(reply), launched=False, after_event=self._ledger.events.last_id)

    def retry(self, task_id: str | None, check: str | None = None) -> ActionResponse:
        if check and task_id is None:
            raise invalid("A new check needs the task that it is for.", "Run `loki retry TASK --check CMD`.")
        self._require_unfinished()
        tasks = self._board.having(TaskStatus.FAILED)
        if task_id is not None:
            task = self._ledger.task(task_id)
            if task.status is TaskStatus.COMPLETED or (task.status.open and not check):
                raise conflict(f"Task {task.id} is {task.status}, not failed.", "See `loki tasks`.")
            if check:
                task.check = self._ledger.secrets.conceal(check)
            if task.status.open:
                return self.reply(f"Changed the check of {task.id}.")
            tasks = [self._ledger.tasks[task.progress.blocked_by or task.id]]
        if task_id is None and any(each.until > now() for each in self._ledger.state.cooldowns):
            self._ledger.state.cooldowns = []
            if not tasks:
                return self.reply(f"Providers that were limited are tried again.{self._then_resume()}")
        if not tasks:
            raise conflict("No task has failed.", "See `loki status`.")
        self.reopen(tasks)
        return self.reply(f"Reopened {some([task.id for task in tasks])}.{self._then_resume()}")

    def reopen(self, tasks: list[TaskRecord]) -> None:
        """With their files and a fresh set of attempts. Their dependents follow."""
        for task in tasks:
            task.error = task.progress.failure_digest = None
            task.progress.free_attempts, task.progress.attempt_open = task.attempts, False
            self._ledger.move(task, "reopen")
            self._ledger.emit_task("task:reopened", task, "reopened")
        self._board.rebuild()

    def skip(self, task_id: str, why: str = BY_USER) -> ActionResponse:
        task = self._ledger.task(task_id)
        if task.status is TaskStatus.COMPLETED:
            raise conflict(f"Task {task.id} has landed already.", "Use `loki prompt` to have it undone.")
        if carrier := task.progress.carrier:
            raise conflict(f"The work of {task.id} is part of {carrier} now.", f"Skip or steer {carrier} instead.")
        if is_settled(task):
            return self.reply(f"Task {task.id} is skipped already.")
        if task.status is not TaskStatus.SKIPPED:
            self._ledger.move(task, "skip")
        task.error, task.question, task.progress.blocked_by, task.progress.held = why, None, None, False
        self._ledger.emit_task("task:skipped", task, why)
        self._board.dropped(task)
        return self.reply(f"Skipped {task.id}; what depends on it goes on.{self._then_resume()}")

    def edit_task(self, task_id: str, changes: dict[str, Any]) -> ActionResponse:
        task = self._ledger.task(task_id)
        if task.status is TaskStatus.RUNNING or is_settled(task) or task.progress.held:
            raise conflict(f"Task {task.id} is {task.status} and cannot be edited.", "Use `loki inject --task`.")
        needs = changes.get("depends_on", task.depends_on)
        tasks = self._ledger.state.tasks
        if problem := graph.problem([(each.id, needs if each is task else each.depends_on) for each in tasks]):
            raise invalid(f"With that change {problem}.", "Give other dependencies.")
        if "title" in changes and not one_line(changes["title"]):
            raise invalid("The title is blank.", "Give one.")
        conceal = self._ledger.secrets.conceal
        task.title = one_line(conceal(changes.get("title", task.title)), 2000)
        task.description = conceal(changes.get("description", task.description))
        task.priority, task.depends_on = changes.get("priority", task.priority), list(dict.fromkeys(needs))
        task.progress.briefed, task.progress.finished_tree = False, None
        self._ledger.emit_task("task:edited", task, "edited")
        self._board.rebuild()
        return self.reply(f"Edited {task.id}.")

    def reset(self) -> ActionResponse:
        entries = self._ledger.conversation.last_id
        if not self._session.status.ended:
            raise conflict("The session is running, and its agents need the conversation.", "Run `loki stop` first.")
        self._ledger.forget()
        self._ledger.emit("session:reset", "the conversation was cleared", status=self._session.status)
        return self.reply(f"Cleared {count(entries, 'message')}. The commits stay.")

    def stop(self) -> ActionResponse:
        return self.reply(f"Session {self._session.id} has ended already.")

    def pause(self, drain: bool) -> ActionResponse:
        raise conflict(
            f"Session {self._session.id} is {self._session.status}, so there is nothing to pause.", "See `loki status`."
        )

    def _require_unfinished(self) -> None:
        if self._session.status is SessionStatus.COMPLETED:
            raise conflict(f"Session {self._session.id} is completed.", 'Follow it up with `loki prompt "..."`.')

    def _then_resume(self) -> str:
        return f" {RESUME}" if self._session.status.ended else ""
