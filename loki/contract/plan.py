"""The task file, and what a planner hands back."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints

from loki.contract.base import Input, Model, absent
from loki.contract.session import Task
from loki.contract.settings import ModelName
from loki.contract.status import Kind, Provider

MAX_TASKS = 5000
MAX_SPEC_BYTES = 5_000_000
"""The limit on the text of a spec."""
MAX_FILE_BYTES = 25_000_000
"""The limit on one file of a spec, with its pictures."""
MAX_ISSUES = 200
CONTEXT = "Where this task stands in the list:"
"""In an imported task's description, what follows this line is its surroundings and no part of what it asks for."""

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
Id = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]*$"),
]


class TaskSpec(Input):
    """A task as it is written down. Only `title` is required."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Id | None = Field(default=None, description="Its position in the list, if left out.")
    title: Words
    description: str = ""
    depends_on: list[Id] = Field(default_factory=list)
    priority: int = Field(default=0, description="Lower goes first.")
    estimate: float | None = Field(default=None, ge=0, description="Minutes. Long chains start first.")
    check: Words | None = Field(default=None, description="A command that must pass before it lands.")
    files: list[Words] = Field(
        default_factory=list, description="What it will touch. Tasks with the same files are kept apart."
    )
    provider: Provider | None = None
    model: ModelName | None = Field(default=None, description="The model for it, on its provider.")
    lands_with_next: bool = Field(
        default=False,
        description="Test-first: while the checks are red, its work passes to the task that depends on it.",
    )


class Requirement(Input):
    """Something the spec asks for, which the reviewer holds the result against."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Id
    text: Words
    tasks: list[Id] = Field(default_factory=list, description="The tasks that build it.")
    kind: Kind | None = absent("How it is to be shown. The reviewer chooses, if left out.")


class TaskFile(Input):
    """Loki's own task file, JSON or YAML."""

    schema_url: str | None = Field(default=None, alias="$schema", description="For editors; Loki ignores it.")
    version: Literal[1] = 1
    spec: str | list[str] | None = Field(
        default=None, description="The file or folder that agents get, or several, relative to this file."
    )
    setup: Words | None = None
    checks: list[Words] | None = None
    requirements: list[Requirement] = Field(default_factory=list)
    tasks: list[TaskSpec] = Field(max_length=MAX_TASKS)
    background: str | None = Field(default=None, description="What agents get in place of the text of `spec`.")


class Reading(Model):
    """How a spec was read."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    mode: Literal["import", "plan"]
    summary: str = Field(description="One line on what the file was taken for.")
    text: str = Field(description="What agents are shown of the spec, beside their task.")
    plan: TaskFile | None = Field(default=None, description="The open tasks, each with an id, if it has any.")
    implied: dict[str, list[str]] = Field(
        default_factory=dict,
        description="If a planner may order the list: for each task, the dependencies that only its place implies.",
    )
    closers: dict[str, str] = Field(
        default_factory=dict, description="For each test-first task of such a list, the task that must end green."
    )
    already_done: int = 0
    notices: list[str] = Field(default_factory=list, description="What was left out or looked odd.")
    files: list[str] = Field(default_factory=list, description="The path of each file that is part of it.")
    attachments: dict[str, bytes] = Field(
        default_factory=dict, description="Pictures and other files that agents get as files, by a safe file name."
    )
    issues: list[int] = Field(default_factory=list, description="The open GitHub issues that were fetched for it.")


class Preview(Model):
    """What `start --dry-run` shows."""

    mode: Literal["import", "plan"]
    summary: str
    tasks: list[Task] = Field(description="The open tasks, in the order one worker would take them.")
    already_done: int
    longest_chain: list[str]
    setup: str | None
    checks: list[str]
    checks_from: str | None = Field(description="Where the checks were named or found.")
    notices: list[str]
