"""The planning phase: takes over an imported list, or has a read-only agent make one."""

from typing import Any

from pydantic import ConfigDict, Field, field_validator

from loki.contract import graph
from loki.contract.base import Model
from loki.contract.plan import MAX_TASKS, Id, Requirement, TaskFile, TaskSpec, Words
from loki.contract.status import Role
from loki.engine.agents import briefing
from loki.engine.agents.consult import consult
from loki.engine.agents.crew import Agents
from loki.engine.records import replan
from loki.engine.run import Run


class PlannedTask(Model):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    id: Id
    title: Words
    description: str = ""
    depends_on: list[Id] = Field(default_factory=list)
    estimate: float | None = Field(default=None, ge=0)
    check: str | None = None


class PlannedRequirement(Model):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Id
    text: Words
    tasks: list[Id] = Field(default_factory=list)


class Plan(Model):
    requirements: list[PlannedRequirement] = Field(default_factory=list)
    tasks: list[PlannedTask] = Field(max_length=MAX_TASKS)
    setup: str | None = None
    checks: list[Words] = Field(default_factory=list)

    @field_validator("requirements", mode="before")
    @classmethod
    def _number_plain_sentences(cls, given: Any) -> Any:
        if not isinstance(given, list):
            return given
        return [{"id": f"R{n}", "text": each} if isinstance(each, str) else each for n, each in enumerate(given, 1)]


async def plan(run: Run, agents: Agents) -> None:
    ledger, wanted = run.ledger, run.state.to_plan
    existing = [] if wanted == "replan" else [(task.id, task.depends_on) for task in run.state.tasks]

    def objection(answer: Plan) -> str | None:
        if not answer.tasks:
            return "the plan has no tasks"
        ids = [each.id for each in answer.requirements]
        if len(set(ids)) < len(ids):
            return "two requirements have the same id"
        return graph.problem([*existing, *((task.id, task.depends_on) for task in answer.tasks)])

    answer = await consult(
        run,
        agents,
        Role.PLANNER,
        run.state.session.provider,
        lambda: briefing.planner(ledger),
        Plan,
        objection,
    )
    file = TaskFile(
        setup=_command(answer.setup),
        checks=answer.checks or None,
        requirements=[Requirement(**dict(each)) for each in answer.requirements],
        tasks=[TaskSpec(**{**dict(task), "check": _command(task.check)}) for task in answer.tasks],
    )
    if wanted == "replan":
        ledger.warn(replan.apply(ledger, run.board, file))
    else:
        ledger.adopt(file)
    run.state.to_plan = None
    run.board.rebuild()
    ledger.save()  # it was paid for


def _command(text: str | None) -> str | None:
    return (text or "").replace("\0", "").strip() or None
