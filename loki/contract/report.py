"""What a session built, proved, spent and left open."""

from pydantic import Field

from loki.contract.base import Model
from loki.contract.session import Overview


class RequirementResult(Model):
    id: str
    text: str
    tasks: list[str] = Field(default_factory=list, description="The tasks that build it.")
    met: bool | None = Field(default=None, description="The reviewer's verdict; null if there is none.")
    evidence: str | None = None


class Report(Overview):
    requirements: list[RequirementResult]
    unproved: list[str] = Field(description="What no check and no review vouches for.")
    delivered: list[str] = Field(description="What `--merge`, `--pr` and `--deploy` did.")
    next_commands: list[str]
