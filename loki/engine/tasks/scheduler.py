"""The development phase: starts each task the moment its dependencies have landed and a worker is free."""

import asyncio

from loki.contract.base import now
from loki.contract.status import TaskStatus
from loki.engine.agents.crew import Agents
from loki.engine.checks.checker import Checker
from loki.engine.halt import Halt
from loki.engine.records.leftovers import leftovers
from loki.engine.run import Run
from loki.engine.tasks.task import TaskRun
from loki.engine.tasks.train import Train
from loki.store.state import TaskRecord
from loki.waiting import cancel, offload


class Scheduler:
    def __init__(self, run: Run, agents: Agents, checker: Checker) -> None:
        self._run, self._agents, self._checker = run, agents, checker
        self._train = Train(run, checker)
        self._workers: dict[str, asyncio.Task[None]] = {}

    async def develop(self) -> None:
        """Returns once every task has landed or been skipped; else raises why not."""
        run, halt = self._run, None
        warming = asyncio.create_task(offload(run.branch.warm_up))
        try:
            while True:
                halt = self._collect() or halt
                if not halt and not run.paused:
                    halt = self._dispatch()
                if self._workers:
                    await run.changed.wait()
                elif halt:
                    raise halt
                elif run.paused:
                    await run.unpaused()
                elif stuck := leftovers(run.board):
                    raise stuck
                elif not run.board.release_held():
                    assert not run.board.having(TaskStatus.PENDING), "a task waits for nothing"
                    return
        finally:
            await cancel(warming, *self._workers.values())
            self._workers.clear()

    def drop(self, task_id: str) -> None:
        """The user has skipped this task."""
        if worker := self._workers.get(task_id):
            worker.cancel()

    def _collect(self) -> Halt | None:
        gentle = None
        for id in [id for id, worker in self._workers.items() if worker.done()]:
            worker = self._workers.pop(id)
            if error := not worker.cancelled() and worker.exception():
                if not (isinstance(error, Halt) and error.gentle):
                    raise error
                gentle = error
        return gentle

    def _dispatch(self) -> Halt | None:
        run = self._run
        while len(self._workers) < run.settings.jobs and (task := run.board.next()) and task.id not in self._workers:
            if not task.progress.finished_tree and (halt := self._agents.over_limit()):
                return halt
            run.ledger.move(task, "start")
            task.started_at, task.activity = task.started_at or now(), "preparing its worktree"
            run.ledger.emit_task("task:started", task, f"started: {task.title}")
            work = TaskRun(run, self._agents, self._checker, self._train, task)
            self._workers[task.id] = asyncio.create_task(self._work(task, work))
            self._workers[task.id].add_done_callback(lambda _: run.changed.fire())
        return None

    async def _work(self, task: TaskRecord, work: TaskRun) -> None:
        async with self._run.borrow(task.progress.worktree) as worktree:
            task.progress.worktree = worktree.name
            await work.go(worktree)
