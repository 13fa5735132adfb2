"""What agents answer with, other than files. The descriptions are part of the prompt."""

from typing import Any

from pydantic import ConfigDict, Field, field_validator

from loki.contract.base import Model
from loki.contract.plan import MAX_TASKS, Id, Words


class Answer(Model):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class PlannedTask(Answer):
    id: Id
    title: Words
    description: str = ""
    depends_on: list[Id] = Field(default_factory=list)
    estimate: float | None = Field(default=None, ge=0)
    check: str | None = None


class PlannedRequirement(Answer):
    id: Id
    text: Words
    tasks: list[Id] = Field(default_factory=list)


class Plan(Answer):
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


class Verdict(Answer):
    id: Id
    met: bool
    evidence: Words = Field(description="The file and the test that show it, or what is missing.")
    fix: str | None = Field(default=None, description="If it is not met: what to do.")
    text: str | None = Field(default=None, description="Only for a requirement that you add.")


class Review(Answer):
    requirements: list[Verdict]
