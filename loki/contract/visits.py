"""A *visit* is the time that the user spends in a task's files or in the result, with `shell` or `attach`."""

from pydantic import Field

from loki.contract.base import Model


class Room(Model):
    """Files that are ready for a visit, and the variables that belong with them."""

    path: str
    variables: dict[str, str | None] = Field(description="What to change in the environment. Null takes one out.")
    argv: list[str] = Field(default_factory=list, description="For `attach`: what opens the conversation.")
    notices: list[str] = Field(default_factory=list)
