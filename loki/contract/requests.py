"""The parameters of the operations. Each field is a keyword of the `Client` method."""

from typing import Annotated, Literal

from pydantic import Field

from loki.contract.base import Input
from loki.contract.plan import TaskFile
from loki.contract.settings import Attempts, Cluster, Command, Duration, Jobs
from loki.contract.status import Provider, TaskStatus

SpecPaths = Annotated[
    str | list[str] | None,
    Field(description="A file or a folder, or several. Without this and without issues, `prd.md` in any letter case."),
]
IssueNumber = Annotated[int, Field(gt=0, lt=2**31)]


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
    issues: list[IssueNumber] = Field(default_factory=list, description="On start: GitHub issues that are the spec.")
    labels: list[Command] = Field(default_factory=list, description="On start: the open issues with all these labels.")
    approve: bool = Field(default=False, description="Stop once the plan exists, until `approve`.")
    replan: bool = Field(default=False, description="On resume: read the edited spec again.")
    base: Command | None = Field(default=None, description="The branch, tag or commit to build on, if not HEAD.")
    merge: bool = False
    pr: bool = False
    draft: bool = Field(default=False, description="Like `pr`, as a draft.")
    follow: bool = Field(default=False, description="Like `pr`; review comments and red CI then become tasks.")
    deploy: bool = False

    @property
    def delivers(self) -> bool:
        return self.merge or self.proposes or self.deploy

    @property
    def proposes(self) -> bool:
        return self.pr or self.draft or self.follow


class LocalOptions(StartOptions):
    """The options that only the command line and Python may give."""

    checks: list[Command] | None = None
    setup: Command | None = None
    sandbox: bool | None = None
    cluster: Cluster | None = None


class StartSessionRequest(Input):
    prd_path: SpecPaths = None
    provider: Provider | None = None
    options: StartOptions | None = None


class SessionRequest(Input):
    session_id: str | None = Field(default=None, description="An id or its prefix; the latest, if left out.")


class ResumeRequest(SessionRequest):
    provider: Provider | None = None
    options: StartOptions | None = None


class PromptRequest(ResumeRequest):
    text: str


class VerifyRequest(SessionRequest):
    ref: str | None = Field(default=None, description="Any commit; the session's result, if left out.")


class SyncRequest(SessionRequest):
    base: Command | None = Field(default=None, description="The branch to build on from now on, instead of its own.")


class PullRequestRequest(SessionRequest):
    draft: bool = False
    follow: bool = Field(default=False, description="Go on in the background with review comments and red CI.")


class Steering(Input):
    """A request that changes a session's records. It travels over the socket, and has one rule in `core.rules`."""


class StopRequest(SessionRequest, Steering):
    pass


class ResetRequest(SessionRequest, Steering):
    pass


class PauseRequest(SessionRequest, Steering):
    drain: bool = Field(default=False, description="Let running tasks land instead of freezing them.")


class InjectInputRequest(Steering):
    session_id: str
    input: str
    context: str | None = Field(default=None, description="Background that goes to the agents with it.")
    task_id: str | None = Field(default=None, description="For this task alone; answers its question.")
    wait: bool = Field(default=False, description="Answer once every running agent's model has it.")


class TasksRequest(SessionRequest):
    status: TaskStatus | None = None


class TaskRequest(SessionRequest):
    task_id: str


class DiffRequest(SessionRequest):
    task_id: str | None = Field(default=None, description="This task's commit or saved work; else the whole branch.")
    stat_only: bool = Field(default=False, description="Leave `patch` empty.")


class SkipRequest(TaskRequest, Steering):
    pass


class AcceptRequest(SessionRequest, Steering):
    id: str = Field(description="A requirement or a flagged change, as the report names it.")


class UndoRequest(TaskRequest, Steering):
    pass


class UndoTaskRequest(TaskRequest):
    dry_run: bool = Field(default=False, description="Only name what depends on it.")


class ApprovePlanRequest(SessionRequest):
    options: StartOptions | None = None


class EditPlanRequest(Steering):
    """Only the command line and Python may send this, since a task file sets commands."""

    file: TaskFile


class RetryRequest(SessionRequest):
    task_id: str | None = Field(default=None, description="Every failed task, if left out.")


class LocalRetryRequest(RetryRequest, Steering):
    """Only the command line and Python may set a command."""

    check: Command | None = None


class EditTaskRequest(TaskRequest, Steering):
    title: str | None = None
    description: str | None = None
    priority: int | None = None
    depends_on: list[str] | None = None


class LiveRequest(Steering):
    """What `resume` and `prompt` ask of a supervisor that is there already. With none, they start one."""

    with_options: bool = False
    dry_run: bool = False


class UnpauseRequest(LiveRequest):
    pass


class FollowUpRequest(LiveRequest):
    text: str


class ProcessesRequest(Input):
    """Asks a live supervisor what its agents take of the machine."""


class VisitRequest(Steering):
    """Asks for a task's files, for `shell` or `attach`. No route carries it, since the answer is a local path."""

    task_id: str
    attach: bool = False


class LeaveRequest(Steering):
    """Asks a live supervisor what has come of the visit to a task."""

    task_id: str
