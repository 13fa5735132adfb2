"""Gives a task a workspace and runs its pipeline. Whatever goes wrong inside one task stays that task's."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from loki.core.commands.session import Activity
from loki.core.commands.tasks import TaskBroke, TaskDisplaced, WorkPutAway
from loki.core.task import Held, Running
from loki.repository.branch import Branch
from loki.store.failures import as_user_error, is_shortage
from loki.store.ledger import Ledger
from loki.supervisor import persistence
from loki.supervisor.agents.runner import AgentRunner
from loki.supervisor.checks.checker import Checker
from loki.supervisor.halt import Halt
from loki.supervisor.tasks.hooks import Hooks
from loki.supervisor.tasks.pipeline import Pipeline
from loki.supervisor.tasks.train import Train
from loki.workspace.base import Claim, NodeLost, NowhereToRun, Workspace, Workspaces


@dataclass
class Worker:
    ledger: Ledger
    branch: Branch
    workspaces: Workspaces
    agents: AgentRunner
    checker: Checker
    train: Train
    hooks: Hooks
    _losses: Counter[str] = field(default_factory=Counter)

    async def work_on(self, task_id: str) -> None:
        """Returns once the task no longer runs. It raises only what ends the whole session."""
        state = self.ledger.state
        progress = state.tasks[task_id].progress
        ref = self.branch.work_ref(task_id)
        claim = Claim(progress.workspace, ref, progress.node, partial(self._wait_for_room, task_id))
        try:
            async with self.workspaces.borrow(state.tip, claim) as workspace:
                await self._run_pipeline(task_id, workspace)
        except Halt, NowhereToRun:
            raise
        except NodeLost as lost:
            if self._is_running(task_id):
                self._displace(task_id, lost)
        except Exception as error:
            if is_shortage(error):
                raise
            shown = as_user_error(error)
            if self._is_running(task_id):
                self.ledger.apply(TaskBroke(task_id, f"{shown.cause} {shown.next_step}"))

    def _is_running(self, task_id: str) -> bool:
        return isinstance(self.ledger.state.tasks[task_id].state, Running)

    def _displace(self, task_id: str, lost: NodeLost) -> None:
        self._losses[task_id] += 1
        if self._losses[task_id] < persistence.MOST_LOSSES:
            self.ledger.apply(TaskDisplaced(task_id, str(lost)))
        else:
            del self._losses[task_id]
            self.ledger.apply(TaskBroke(task_id, persistence.too_often(lost)))

    def _wait_for_room(self, task_id: str) -> None:
        """Its agent's place is free meanwhile: the tasks that have the room may need one to finish."""
        self.train.leave(task_id)
        self.ledger.apply(Activity(task_id, "waiting for a seat on the cluster"))

    async def _run_pipeline(self, task_id: str, workspace: Workspace) -> None:
        interrupted = True
        try:
            try:
                await Pipeline(
                    self.ledger, self.branch, workspace, self.agents, self.checker, self.train, self.hooks, task_id
                ).run()
            finally:
                interrupted = await workspace.rescue()
        finally:
            ref = self.branch.work_ref(task_id)
            self.ledger.apply(WorkPutAway(task_id, ref if ref in self.branch.saved else None, interrupted))
            await self._park(task_id, workspace)

    async def _park(self, task_id: str, workspace: Workspace) -> None:
        """A task that has failed, asks or was stopped keeps its workspace, so that the user can lend a hand."""
        state = self.ledger.state
        task = state.tasks[task_id]
        if task.is_settled or isinstance(task.state, Held):
            return
        place = await self.workspaces.park(workspace, self.branch.work_ref(task_id), state.tip)
        if place:
            self.ledger.log(task_id, f"Its files are in {place}. It goes on from any edits that you make there.")
