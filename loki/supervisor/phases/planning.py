"""The planning phase: an agent turns a spec or a request into tasks."""

from dataclasses import dataclass

from loki.contract import graph
from loki.contract.plan import Requirement, TaskFile, TaskSpec
from loki.contract.status import Kind
from loki.contract.text import some
from loki.core import queries, roles
from loki.core.answers import Plan
from loki.core.commands.plan import Planned, PlannerAsked
from loki.core.state import PlanWanted
from loki.prompts import briefs
from loki.store.ledger import Ledger
from loki.supervisor.agents.structured import Consultant
from loki.supervisor.halt import Halt
from loki.supervisor.saver import Saver


@dataclass
class Planner:
    ledger: Ledger
    saver: Saver
    consultant: Consultant

    async def plan(self) -> None:
        """Questions that are still unanswered end the run again, at no cost."""
        if not self.ledger.state.plan.questions:
            answer = await self.consultant.ask(roles.PLANNER, briefs.planner, self._objection)
            if answer.tasks:
                open_points = [f"No answer is needed to: {question}" for question in answer.questions]
                assumptions = (*answer.assumptions, *open_points)
                self.ledger.apply(Planned(task_file(answer), assumptions, answer.map, tuple(answer.common_files)))
            else:
                self.ledger.apply(PlannerAsked(tuple(answer.questions)))
            await self.saver.save_now()  # it was paid for
        if ending := queries.planner_asks(self.ledger.state):
            raise Halt(ending)

    def _objection(self, answer: Plan) -> str | None:
        if not answer.tasks:
            return None if answer.questions else "the plan has no tasks"
        ids = [each.id for each in answer.requirements]
        if len(set(ids)) < len(ids):
            return "two requirements have the same id"
        state = self.ledger.state
        staying = [] if state.plan.wanted is PlanWanted.REPLAN else list(state.tasks)
        tasks = [(task.id, task.depends_on) for task in staying]
        planned = [(task.id, task.depends_on) for task in answer.tasks]
        known = {task.id for task in state.tasks} | {task.id for task in answer.tasks}
        return graph.problem([*tasks, *planned]) or _unbuilt(answer, known)


def task_file(answer: Plan) -> TaskFile:
    requirements = [
        Requirement(id=each.id, text=each.text, tasks=each.tasks, kind=Kind(each.kind or Kind.NEW))
        for each in answer.requirements
    ]
    checks = [*answer.checks, _command(answer.start_check)]
    return TaskFile(
        setup=_command(answer.setup),
        checks=[check for check in checks if check] or None,
        requirements=requirements,
        tasks=[TaskSpec(**{**dict(task), "check": _command(task.check)}) for task in answer.tasks],
    )


def _unbuilt(answer: Plan, task_ids: set[str]) -> str | None:
    """What exists already and must only stay needs no task."""
    unbuilt = [each.id for each in answer.requirements if each.kind != "keeps" and task_ids.isdisjoint(each.tasks)]
    return f"no task of the plan is named as building {some(unbuilt, 20)}" if unbuilt else None


def _command(text: str | None) -> str | None:
    return (text or "").replace("\0", "").strip() or None
