"""Asks the planner to mend the plan, when a task cannot go on or has found work that no task covers."""

from dataclasses import dataclass

from loki.contract import graph
from loki.core import roles
from loki.core.answers import Plan
from loki.core.commands.plan import PlanMended
from loki.core.task import Mending
from loki.prompts import briefs
from loki.store.ledger import Ledger
from loki.supervisor.agents.structured import Consultant, NoValidAnswer
from loki.supervisor.phases.planning import task_file


@dataclass
class Mender:
    ledger: Ledger
    consultant: Consultant

    async def mend(self) -> None:
        state = self.ledger.state
        task_ids = tuple(task.id for task in state.tasks.having(Mending))
        needs = state.plan.needs
        try:
            answer = await self.consultant.ask(
                roles.MENDER, lambda memory: briefs.mender(memory, task_ids, needs), self._objection
            )
        except NoValidAnswer:
            self.ledger.apply(PlanMended(task_ids, needs, None))
        else:
            self.ledger.apply(PlanMended(task_ids, needs, task_file(answer)))

    def _objection(self, answer: Plan) -> str | None:
        """A task that exists keeps its dependencies, so a cycle may come from the old plan and the new together."""
        existing = {task.id: task.depends_on for task in self.ledger.state.tasks}
        listed = [(task.id, [*task.depends_on, *existing.get(task.id, ())]) for task in answer.tasks]
        listed_ids = {task.id for task in answer.tasks}
        return graph.problem([*listed, *(each for each in existing.items() if each[0] not in listed_ids)])
