"""A session's memory."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from loki.contract.base import Model

Kind = Literal["spec", "request", "guidance", "notes", "summary"]


class Message(Model):
    """An entry of the conversation. The user's are never summarised away."""

    id: int
    role: Literal["user", "assistant", "system"]
    kind: Kind
    text: str
    timestamp: datetime
    task_id: str | None = Field(default=None, description="The task that wrote it, or that it is meant for.")
    through: int | None = Field(default=None, description="For a summary: the last entry that it folds.")


class ContextResponse(Model):
    """What the next agent will be told."""

    session_id: str
    task_id: str | None = Field(description="The task that is next, if there is one.")
    prompt: str
    chars: int
    estimated_tokens: int
    messages: list[Message] = Field(description="The conversation, with folded entries left out.")
    tools: list[str] = Field(description="The tools that the last agent reported.")
