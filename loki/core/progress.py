"""How far a task's work has come: what is needed to go on with it, in whatever state the task is."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from loki.contract.status import Provider


@dataclass(frozen=True)
class ProviderConversation:
    """An agent's conversation with its provider."""

    provider: Provider | None = None
    id: str | None = None
    briefed: bool = False
    """A whole turn has ended in the conversation, so the agent knows its job."""


@dataclass(frozen=True)
class NeedsTurn:
    """The work needs a turn of its agent."""

    feedback: str | None = None
    interrupted: bool = False
    """The last turn was cut short."""
    conflicted: tuple[str, ...] = ()
    by_hand: bool = False
    """The user, or git for an undo, has taken this turn, so the files go to the checks as they are."""
    commits: tuple[str, ...] = ()
    """Those that the feedback names, and that the work does not build on."""
    tag: Literal["needs-turn"] = "needs-turn"


@dataclass(frozen=True)
class ReadyToLand:
    """The agent has finished. While this tree is still the task's work, it needs no further turn."""

    tree: str
    needs: tuple[str, ...] = ()
    """Work that the agent has found, and that no task covers."""
    dispute: str | None = None
    """Why the agent holds a check to be wrong."""
    message: str | None = None
    """The commit's message, if commit-msg hooks have seen it."""
    tag: Literal["ready-to-land"] = "ready-to-land"


@dataclass(frozen=True)
class Inherited:
    """The held work that a task has taken over."""

    task_ids: tuple[str, ...]
    tree: str


@dataclass(frozen=True)
class LandedWords:
    """What landed work has brought to a conflict in one file, and the task's resolution must keep."""

    path: str
    words: tuple[tuple[str, int], ...]
    """Each word, and how often the task's own version of the file has it."""


class Challenge(StrEnum):
    """A doubt that sends work back once. If the agent keeps the change, the work goes on to the checks."""

    WEAKENED = "weakened"


@dataclass(frozen=True)
class Refusal:
    """What the gate holds against a task's work that only the user can let through."""

    keys: tuple[str, ...]
    summary: str


@dataclass(frozen=True)
class Progress:
    """What is needed to go on with a task's work, in whatever state it is."""

    step: Annotated[NeedsTurn | ReadyToLand, Field(discriminator="tag")] = NeedsTurn()
    conversation: ProviderConversation = ProviderConversation()
    workspace: str | None = None
    """Where it ran last. Some providers can continue a conversation only in its own folder."""
    node: str | None = None
    """The node of a cluster that has that workspace, and the conversation."""
    ref: str | None = None
    """The git ref that holds its unlanded work."""
    inherited: Inherited | None = None
    free_attempts: int = 0
    """Attempts that do not count toward the limit: conflicts, and those before a retry."""
    failure_digest: str | None = None
    challenges: tuple[Challenge, ...] = ()
    mended: bool = False
    """The planner has looked at the task once already."""
    settled: tuple[str, ...] = ()
    """The keys of the gate's objections that its agent has been told once, or that the user has accepted."""
    refusal: Refusal | None = None
    landed_words: tuple[LandedWords, ...] = ()
    joined_to: str | None = None
    """The task whose agent does this one too, in the same commit."""
    visited: bool = False
    """The user has the files, with `shell` or `attach`, so the task does not start."""

    @property
    def turn(self) -> NeedsTurn:
        """What a further turn would start from."""
        return self.step if isinstance(self.step, NeedsTurn) else NeedsTurn()

    def is_finished_with(self, tree: str) -> bool:
        return isinstance(self.step, ReadyToLand) and self.step.tree == tree

    def unbriefed(self) -> Progress:
        """The task has been reworded, so its agent must hear it anew and its work is not finished."""
        conversation = replace(self.conversation, briefed=False)
        return replace(self, step=self.turn, conversation=conversation, joined_to=None)
