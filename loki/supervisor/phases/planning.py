"""The planning phase: an agent turns a spec or a request into tasks."""

from dataclasses import dataclass

from loki.contract import graph
from loki.contract.plan import Requirement, TaskFile, TaskSpec
from loki.core import roles
from loki.core.answers import Plan
from loki.core.commands.plan import Planned
from loki.core.state import PlanWanted
from loki.prompts import briefs
from loki.store.ledger import Ledger
from loki.supervisor.agents.structured import Consultant
from loki.supervisor.saver import Saver


@dataclass
class Planner:
    ledger: Ledger
    saver: Saver
    consultant: Consultant

    async def plan(self) -> None:
        answer = await self.consultant.ask(roles.PLANNER, briefs.planner, self._objection)
        self.ledger.apply(Planned(_task_file(answer)))
        await self.saver.save_now()  # it was paid for

    def _objection(self, answer: Plan) -> str | None:
        if not answer.tasks:
            return "the plan has no tasks"
        ids = [each.id for each in answer.requirements]
        if len(set(ids)) < len(ids):
            return "two requirements have the same id"
        state = self.ledger.state
        staying = [] if state.plan.wanted is PlanWanted.REPLAN else list(state.tasks)
        existing = [(task.id, task.depends_on) for task in staying]
        return graph.problem([*existing, *((task.id, task.depends_on) for task in answer.tasks)])


def _task_file(answer: Plan) -> TaskFile:
    return TaskFile(
        setup=_command(answer.setup),
        checks=answer.checks or None,
        requirements=[Requirement(**dict(each)) for each in answer.requirements],
        tasks=[TaskSpec(**{**dict(task), "check": _command(task.check)}) for task in answer.tasks],
    )


def _command(text: str | None) -> str | None:
    return (text or "").replace("\0", "").strip() or None
