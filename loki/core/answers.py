"""What agents answer with, other than files. The descriptions are part of the prompt."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator, model_validator

from loki.contract.base import Model
from loki.contract.plan import MAX_TASKS, Id, Words
from loki.contract.status import Kind

_LONGEST_PROOF = 20_000


class Answer(Model):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class PlannedTask(Answer):
    id: Id
    title: Words
    description: str = ""
    depends_on: list[Id] = Field(default_factory=list)
    estimate: float | None = Field(default=None, ge=0)
    check: str | None = None
    files: list[Words] = Field(default_factory=list)


class PlannedRequirement(Answer):
    id: Id
    text: Words
    kind: Literal["new", "keeps", "read", "manual"] | None = None
    tasks: list[Id] = Field(default_factory=list)


class Plan(Answer):
    requirements: list[PlannedRequirement] = Field(default_factory=list)
    tasks: list[PlannedTask] = Field(max_length=MAX_TASKS)
    setup: str | None = None
    checks: list[Words] = Field(default_factory=list)
    start_check: str | None = None
    map: str | None = None
    common_files: list[Words] = Field(default_factory=list)
    assumptions: list[Words] = Field(default_factory=list, max_length=100)
    questions: list[Words] = Field(default_factory=list, max_length=20)

    @model_validator(mode="before")
    @classmethod
    def _questions_need_no_tasks(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("questions"):
            return {"tasks": [], **given}
        return given


class OrderedTask(Answer):
    id: Id
    depends_on: list[Id] = Field(default_factory=list)
    estimate: float | None = Field(default=None, ge=0)
    files: list[Words] = Field(default_factory=list)
    join_to: Id | None = None


class Order(Answer):
    tasks: list[OrderedTask] = Field(max_length=MAX_TASKS)
    map: str | None = None
    common_files: list[Words] = Field(default_factory=list)


class Verdict(Answer):
    id: Id
    met: bool | None
    evidence: Words = Field(description="What you did and saw, or what is missing.")
    files: list[Words] = Field(default_factory=list, description="Paths from the top of the repository.")
    kind: Literal["new", "keeps", "read", "manual"] | None = Field(default=None, description="Where you choose it.")
    proof: str | None = Field(default=None, max_length=_LONGEST_PROOF, pattern=r"^[^\x00]*$")
    overruled_by: str | None = Field(default=None, description="Only if the user has cancelled the item.")
    fix: str | None = Field(default=None, description="If it is not met: what to do.")
    text: str | None = Field(default=None, description="Only for a requirement that you add.")

    @field_validator("proof")
    @classmethod
    def _blank_is_none(cls, proof: str | None) -> str | None:
        return (proof or "").strip() or None

    @property
    def claimed_kind(self) -> Kind | None:
        """Only the planner can leave an item to the user."""
        return None if self.kind in (None, "manual") else Kind(self.kind)


class Review(Answer):
    requirements: list[Verdict]


class ProjectCommands(Answer):
    setup: str | None = None
    checks: list[Words] = Field(default_factory=list)
    obstacle: str | None = Field(default=None, description="Only if no command can run the tests here: why not.")
