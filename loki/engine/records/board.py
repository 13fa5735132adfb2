"""Keeps each waiting task's status true to its dependencies, and hands out the ready ones."""

import heapq

from loki.contract.status import TaskStatus
from loki.engine.records.ledger import Ledger
from loki.engine.records.order import Order
from loki.store.state import TaskRecord

_WAITING = (TaskStatus.PENDING, TaskStatus.QUEUED)


class Board:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._tasks = ledger, ledger.tasks
        self.rebuild()

    def rebuild(self) -> None:
        """After any change but a landing."""
        self._order = Order(self._ledger.state.tasks)
        self._queue = [self._order.rank[id] for id, task in self._tasks.items() if task.status is TaskStatus.QUEUED]
        heapq.heapify(self._queue)
        for id in self._order.sorted:
            self._refresh(self._tasks[id])

    def settled(self, task: TaskRecord) -> None:
        """After a landing, which costs only as much as the task has dependents."""
        for id in self._order.dependents[task.id]:
            self._refresh(self._tasks[id])

    def next(self) -> TaskRecord | None:
        while self._queue:
            if (task := self._tasks[self._queue[0][-1]]).status is TaskStatus.QUEUED:
                return task
            heapq.heappop(self._queue)
        return None

    def having(self, status: TaskStatus) -> list[TaskRecord]:
        return [task for task in self._tasks.values() if task.status is status]

    def dropped(self, task: TaskRecord) -> None:
        """After a skip. Work that it carried is free for another to take."""
        for other in self._carried_directly(task):
            other.progress.carrier = None
        self.rebuild()

    def take_held(self, task: TaskRecord) -> list[TaskRecord]:
        """Make `task` the carrier of the held work that it depends on. Returns all whose work it starts from."""
        if not any(self._tasks[id].progress.held for id in task.depends_on):
            return []
        for id in task.depends_on:
            if (holder := self._holder(id)).progress.held:
                holder.progress.carrier, holder.activity = task.id, f"lands with {task.id}"
        self.rebuild()
        return self._carried_directly(task)

    def _carried_directly(self, task: TaskRecord) -> list[TaskRecord]:
        return [each for each in self._tasks.values() if each.progress.carrier == task.id]

    def carried_by(self, task: TaskRecord) -> list[TaskRecord]:
        held = (each for each in self._tasks.values() if each.progress.held)
        return [each for each in held if self._holder(each.id) is task]

    def release_held(self) -> bool:
        """Work that no later task can take over must pass the checks by itself."""
        stranded = [task for task in self._tasks.values() if task.progress.held and not task.progress.carrier]
        for task in stranded:
            task.progress.held = task.progress.lands_with_next = False
        self.rebuild()
        return bool(stranded)

    def _holder(self, id: str) -> TaskRecord:
        """The task in whose hands this one's work is."""
        task = self._tasks[id]
        while task.progress.held and task.progress.carrier:
            task = self._tasks[task.progress.carrier]
        return task

    def _refresh(self, task: TaskRecord) -> None:
        if task.progress.held or not (task.status in _WAITING or task.progress.blocked_by):
            return
        needs = [holder for id in task.depends_on if (holder := self._holder(id)) is not task]
        blockers = (each.id if each.status is TaskStatus.FAILED else each.progress.blocked_by for each in needs)
        blocker = next(filter(None, blockers), None)
        was_blocked, task.progress.blocked_by = task.progress.blocked_by, blocker
        if blocker:
            task.error = f"It depends on {blocker}, which failed."
            if not was_blocked:
                self._ledger.move(task, "skip")
                self._ledger.emit_task("task:skipped", task, f"skipped, since {blocker} failed")
            return
        if was_blocked:
            task.error = None
            self._ledger.move(task, "reopen")
        ready = not task.question and all(each.progress.held or not each.status.open for each in needs)
        if ready and task.status is TaskStatus.PENDING:
            self._ledger.move(task, "queue")
            heapq.heappush(self._queue, self._order.rank[task.id])
        elif not ready and task.status is TaskStatus.QUEUED:
            self._ledger.move(task, "wait")
