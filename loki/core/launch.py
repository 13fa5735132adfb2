"""The order that a new supervisor gets on its stdin, and the commands that it amounts to."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from loki.contract.base import Model
from loki.contract.plan import Reading
from loki.contract.requests import LocalOptions, UndoRequest, VisitRequest
from loki.contract.settings import Settings
from loki.core.commands.approval import ApprovalWanted, PlanApproved
from loki.core.commands.checks import CommandsNamed
from loki.core.commands.plan import RequestTaken, SpecTaken
from loki.core.state import Source, Target

Goal = Literal["sync", "pr"]
"""The one thing that `loki sync` or `loki pr` wants of a run."""


class Copy(Model):
    """A worktree in which the user tries a commit."""

    number: int
    commit: str


class Launch(Model):
    root: Path
    git_dir: Path
    started_in: str = ""
    """The folder that the command was given in, relative to `root`. Empty at the top."""
    session: Path | None = None
    """The folder of the session to go on with. None starts one."""
    options: LocalOptions
    flags: dict[str, Any]
    """The settings among the options."""
    prd_path: str | None = None
    reading: Reading | None = None
    source: Source | None = None
    request: str | None = None
    undo: UndoRequest | None = None
    approves: bool = False
    """The user approves the plan. A run that is refused leaves it waiting."""
    plan_only: bool = False
    visit: VisitRequest | None = None
    copy_of: Copy | None = None
    """With this or `visit`, the process only lends files to the user. The session itself does not run."""
    base: str | None = None
    """The commit that `--base` names."""
    target: Target | None = None
    goal: Goal | None = None
    verifies: bool = False
    """The trial is to give every result, not just what counts against the commit."""
    trial: str | None = None
    """A commit to hold to the session's checks. The session itself does not run."""
    notices: list[str] = Field(default_factory=list)

    @property
    def follows_up(self) -> bool:
        """Whether the order brings new work to an existing session."""
        return bool(self.session and (self.request or self.reading or self.undo))

    @property
    def retries_failures(self) -> bool:
        """To resume a failed session is to try its failed tasks again. A follow-up leaves them alone."""
        return bool(self.session and not (self.request or self.goal or self.undo))

    def commands(self, settings: Settings) -> list[object]:
        """What the order changes in the session's checks and plan."""
        commands: list[object] = [CommandsNamed(settings.setup, settings.checks)]
        if self.request:
            commands.append(RequestTaken(self.request, planned=self.options.mode == "plan"))
        if self.reading and self.source:
            taken = SpecTaken(
                self.reading,
                self.source,
                is_edit=self.session is not None,
                keep_setup=settings.setup is not None,
                keep_checks=settings.checks is not None,
            )
            commands.append(taken)
        if self.undo:
            commands.append(self.undo)
        if self.approves:
            commands.append(PlanApproved())
        if self.options.approve:
            commands.append(ApprovalWanted())
        return commands
