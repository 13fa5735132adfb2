"""The registry of operations: the source of the HTTP routes, MCP tools, OpenAPI document and TypeScript client."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from pydantic.alias_generators import to_camel

from loki.contract import http, replies, requests
from loki.contract.base import Input
from loki.contract.conversation import ContextResponse
from loki.contract.events import Event
from loki.contract.pending_plan import PendingPlan
from loki.contract.plan import Preview
from loki.contract.replies import ActionResponse, StartSessionResponse
from loki.contract.report import Report
from loki.contract.requests import SessionRequest
from loki.contract.session import Overview, Session, SessionStatusResponse, Task


@dataclass(frozen=True)
class Operation:
    name: str
    """The `Client` method. `view` alone has none: it joins `status`, `context` and `events`."""
    method: Literal["GET", "POST", "PATCH"]
    path: str
    params: type[Input]
    """Its fields are keywords of the method. A keyword that is not among them cannot be given over HTTP."""
    result: Any
    summary: str
    experimental: bool = False
    needs_token: bool = True

    @property
    def id(self) -> str:
        return to_camel(self.name)

    @property
    def path_fields(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path)

    @property
    def streams(self) -> bool:
        return self.result is Event


_ONE = "/api/sessions/{sessionId}"

# fmt: off
OPERATIONS = (
    Operation("health", "GET", "/health", http.EmptyRequest, replies.HealthResponse,
              "Whether a session could run. `details` and `tools` are empty without the token.", needs_token=False),
    Operation("sessions", "GET", "/api/sessions", http.EmptyRequest, list[Session],
              "This repository's sessions, the latest first."),
    Operation("start", "POST", "/api/sessions", requests.StartSessionRequest, StartSessionResponse,
              "Start a session in the background."),
    Operation("preview", "POST", "/api/preview", http.PreviewRequest, Preview,
              "How a spec is read and what would run. Starts nothing."),
    Operation("status", "GET", _ONE, http.StatusRequest, SessionStatusResponse,
              "A session's phases, counts, agents and spend."),
    Operation("overview", "GET", f"{_ONE}/overview", SessionRequest, Overview,
              "The status with every task."),
    Operation("wait", "GET", f"{_ONE}/wait", SessionRequest, SessionStatusResponse,
              "The status, once the session has ended."),
    Operation("pause", "POST", f"{_ONE}/pause", requests.PauseRequest, ActionResponse,
              "Freeze every process, or let running tasks land and start no more."),
    Operation("resume", "POST", f"{_ONE}/resume", requests.ResumeRequest, StartSessionResponse,
              "Thaw a paused session, or run an ended one again in the background."),
    Operation("stop", "POST", f"{_ONE}/stop", requests.StopRequest, ActionResponse,
              "Answers when every process is gone. All work is kept."),
    Operation("inject", "POST", f"{_ONE}/input", requests.InjectInputRequest, replies.InjectInputResponse,
              "Store a note and hand it to the agents, or answer a task's question."),
    Operation("retry", "POST", f"{_ONE}/retry", requests.RetryRequest, ActionResponse,
              "Reopen a failed task, or all of them, with their dependents."),
    Operation("skip", "POST", f"{_ONE}/skip", requests.SkipRequest, ActionResponse,
              "Drop a task. What depends on it goes on."),
    Operation("accept", "POST", f"{_ONE}/accept", requests.AcceptRequest, ActionResponse,
              "Record that the user vouches for a requirement or a flagged change. The report says so."),
    Operation("undo", "POST", f"{_ONE}/undo", requests.UndoTaskRequest, replies.UndoResponse,
              "Take a landed task out again, as a checked commit. Answers once that is under way."),
    Operation("pending_plan", "GET", f"{_ONE}/plan", SessionRequest, PendingPlan,
              "The plan that waits for approval, with an estimate of its time and cost."),
    Operation("approve", "POST", f"{_ONE}/approve", requests.ApprovePlanRequest, StartSessionResponse,
              "Approve that plan, which is the user's decision, and start the work in the background."),
    Operation("tasks", "GET", f"{_ONE}/tasks", requests.TasksRequest, list[Task],
              "The tasks in file order."),
    Operation("task", "GET", f"{_ONE}/tasks/{{taskId}}", requests.TaskRequest, Task,
              "One task, with its attempts."),
    Operation("edit_task", "PATCH", f"{_ONE}/tasks/{{taskId}}", requests.EditTaskRequest, ActionResponse,
              "Change a task that neither runs nor has landed.", experimental=True),
    Operation("logs", "GET", f"{_ONE}/logs", http.LogsRequest, list[str],
              "The last lines of the agents' and the checks' output."),
    Operation("context", "GET", f"{_ONE}/context", SessionRequest, ContextResponse,
              "What the next agent will be told."),
    Operation("diff", "GET", f"{_ONE}/diff", requests.DiffRequest, replies.DiffResponse,
              "What the session's branch changes, or one task."),
    Operation("report", "GET", f"{_ONE}/report", SessionRequest, Report,
              "What was built, proved, spent and left open."),
    Operation("merge", "POST", f"{_ONE}/merge", SessionRequest, ActionResponse,
              "Bring the result into the checkout's branch, or change nothing and say why."),
    Operation("verify", "POST", f"{_ONE}/verify", requests.VerifyRequest, replies.VerifyResponse,
              "Run the checks and the stored proofs again, on the result or on any commit, with no model."),
    Operation("sync", "POST", f"{_ONE}/sync", requests.SyncRequest, ActionResponse,
              "Bring the target branch's new commits into the session's, checked. Conflicts go to an agent."),
    Operation("pr", "POST", f"{_ONE}/pr", requests.PullRequestRequest, replies.PullRequestResponse,
              "Push the result and open or update its pull request; a draft, if the session is unfinished."),
    Operation("clean", "POST", f"{_ONE}/clean", SessionRequest, replies.CleanResponse,
              "Remove the worktrees and logs of an ended session. Unmerged work stays in git."),
    Operation("events", "GET", "/api/events", http.EventsRequest, Event,
              "Events as they happen."),
    Operation("view", "GET", "/api/session", SessionRequest, http.SessionView,
              "The current session with its conversation and its latest events."),
    Operation("prompt", "POST", "/api/prompt", requests.PromptRequest, http.SessionView,
              "Ask for a follow-up. Answers when the work has ended."),
    Operation("reset", "POST", "/api/reset", requests.ResetRequest, http.SessionView,
              "Clear the conversation. The commits stay."),
)
# fmt: on
