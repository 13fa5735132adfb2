"""The parameters of the operations. Each field is a keyword of the `Client` method."""

from typing import Literal

from pydantic import Field

from loki.contract.base import Input
from loki.contract.settings import Attempts, Command, Duration, Jobs
from loki.contract.status import Provider, TaskStatus


class StartOptions(Input):
    """What is left out comes from the settings. None of these sets a command or lifts the fence."""

    dry_run: bool = False
    verbose: bool = Field(default=False, description="Also record each step of each agent as an event.")
    timeout: Duration | None = Field(default=None, description="Seconds.")
    fallback: list[Provider] | None = None
    reviewer: Provider | None = None
    model: Command | None = None
    jobs: Jobs | None = None
    attempts: Attempts | None = None
    budget: float | None = Field(default=None, gt=0)
    max_tokens: int | None = Field(default=None, gt=0)
    review: bool | None = None
    new: bool = Field(default=False, description="Start although this spec has an unfinished session.")
    mode: Literal["import", "plan"] | None = Field(default=None, description="Overrules how the spec is read.")
    tag: str | None = Field(default=None, description="The tag to read from a Task Master file.")
    replan: bool = Field(default=False, description="On resume: read the edited spec again.")
    merge: bool = False
    pr: bool = False
    deploy: bool = False


class LocalOptions(StartOptions):
    """The options that only the command line and Python may give."""

    checks: list[Command] | None = None
    setup: Command | None = None
    sandbox: bool | None = None


class StartSessionRequest(Input):
    prd_path: str | None = Field(default=None, description="`prd.md` in any letter case, if left out.")
    provider: Provider | None = None
    options: StartOptions | None = None


class SessionRequest(Input):
    session_id: str | None = Field(default=None, description="An id or its prefix; the latest, if left out.")


class ResumeRequest(SessionRequest):
    provider: Provider | None = None
    options: StartOptions | None = None


class PromptRequest(ResumeRequest):
    text: str


class PauseRequest(SessionRequest):
    drain: bool = Field(default=False, description="Let running tasks land instead of freezing them.")


class InjectInputRequest(Input):
    session_id: str
    input: str
    context: str | None = Field(default=None, description="Background that goes to the agents with it.")
    task_id: str | None = Field(default=None, description="For this task alone; answers its question.")
    wait: bool = Field(default=False, description="Answer once every running agent's model has it.")


class TasksRequest(SessionRequest):
    status: TaskStatus | None = None


class TaskRequest(SessionRequest):
    task_id: str


class RetryRequest(SessionRequest):
    task_id: str | None = Field(default=None, description="Every failed task, if left out.")


class EditTaskRequest(TaskRequest):
    title: str | None = None
    description: str | None = None
    priority: int | None = None
    depends_on: list[str] | None = None
