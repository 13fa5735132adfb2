"""A plan that waits for the user's approval."""

from pydantic import Field

from loki.contract.base import Model
from loki.contract.report import RequirementResult
from loki.contract.session import Task


class Estimate(Model):
    """What the open tasks may take, without the review and its fixes."""

    seconds: float | None = Field(description="Null where there is nothing to go by.")
    seconds_basis: str
    cost_usd: float | None
    cost_basis: str


class PendingPlan(Model):
    session_id: str
    requirements: list[RequirementResult]
    assumptions: list[str] = Field(description="What the planner has decided for you.")
    notes: list[str] = Field(description="Your notes so far, which every agent gets.")
    tasks: list[Task] = Field(description="The open tasks, each after those that it depends on.")
    longest_chain: list[str]
    setup: str | None
    checks: list[str]
    estimate: Estimate
