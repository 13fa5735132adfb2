"""What a session built, proved, spent and left open."""

from pydantic import Field

from loki.contract.base import Model
from loki.contract.session import Overview
from loki.contract.status import Kind, Standing


class RequirementResult(Model):
    id: str
    text: str
    tasks: list[str] = Field(default_factory=list, description="The tasks that build it.")
    met: bool | None = Field(default=None, description="Null while nobody has settled it.")
    evidence: str | None = None
    standing: Standing | None = Field(default=None, description="Null before the review.")
    kind: Kind | None = Field(default=None, description="Null for a ruling, and until someone has set it.")
    proof: str | None = Field(default=None, description="The script that proves it or, if it is not met, that fails.")
    is_ruling: bool = Field(default=False, description="It is a flagged change or tests left red, not a requirement.")


class Report(Overview):
    requirements: list[RequirementResult]
    reviewed: bool = Field(default=True, description="False if the result has passed only the checks.")
    assumptions: list[str] = Field(default_factory=list, description="What the planner has decided for you.")
    plan_changes: list[str] = Field(default_factory=list, description="How the plan was mended during the work.")
    unproved: list[str] = Field(description="What no check and no review vouches for.")
    delivered: list[str] = Field(description="What `--merge`, `--pr` and `--deploy` did.")
    next_commands: list[str]
