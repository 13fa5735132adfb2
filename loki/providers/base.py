"""The protocol between the supervisor and an agent CLI."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

from loki.contract.replies import ProviderHealth
from loki.contract.session import Usage
from loki.sandbox.child import Child


class FailureKind(StrEnum):
    """The class of a failure, read from the CLI's typed events and never from the agent's prose."""

    LIMIT = "limit"
    """A rate or usage limit: the provider cools down."""
    UNAVAILABLE = "unavailable"
    """Login, credit, company policy or an unknown model: the session halts."""
    TRANSIENT = "transient"
    """Overload or the network: a bounded number of free retries."""
    CONTEXT = "context"
    """The conversation overflowed or is lost: a fresh one starts on the same files."""
    BUDGET = "budget"
    """The CLI reached the cap in `Turn.budget`."""
    OTHER = "other"
    """Anything else. The files that it left are judged like any others."""


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str
    fix: str | None = None
    """For UNAVAILABLE: a sentence with the command that fixes it."""
    resets_at: datetime | None = None
    ran_to_end: bool = False
    """The agent has ended by itself, though with an error code. Its files are judged like any others."""


class Failed(Exception):
    """Ends an adapter's exchange with its CLI at once. It never leaves the adapter."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


@dataclass(frozen=True)
class Result:
    text: str = ""
    """The agent's last message. For a turn with a schema: text that holds its JSON answer."""
    failure: Failure | None = None
    refused: tuple[str, ...] = ()
    """The steps that the user's own rules or hooks refused, such as `$ git push`."""


@dataclass(frozen=True)
class LoginNeeds:
    """What the fence withholds from others, and must give a CLI so that it can log in."""

    variables: tuple[str, ...] = ()
    """Names of environment variables, as `fnmatch` patterns."""
    folders: tuple[Path, ...] = ()
    """What it must be able to read."""


@dataclass(frozen=True)
class Steer:
    id: str
    text: str


class Spawn(Protocol):
    async def __call__(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Child:
        """Start the CLI in the worktree, inside the fence, with `env` added. OSError if it cannot start.

        The supervisor ends the whole tree when the turn returns or is cancelled. A variable whose name ends in
        `owner.MARKER` is given the ownership marker as its value, which is also `Child.marker`.
        """


class Listener(Protocol):
    """Takes what an adapter learns during a turn. No method blocks or raises."""

    def conversation(self, id: str) -> None:
        """The id that resumes this conversation, as soon as it is known."""

    def prompted(self) -> None:
        """The CLI is up and has the prompt, so that only the model's reply is awaited."""

    def accepted(self) -> None:
        """The model has begun a reply to the prompt. May be said more than once."""

    def delivered(self, steer_id: str) -> None:
        """The model has been handed this note. The id may be that of a note of the adapter's own."""

    def activity(self, text: str) -> None:
        """A whole message, or a step such as `$ pytest` or `edit app.py`: logged, and shown in the status."""

    def output(self, text: str) -> None:
        """What a tool printed: logged only."""

    def tools(self, names: Sequence[str]) -> None:
        """The tools that the agent has, or has used."""

    def spent(self, usage: Usage) -> None:
        """All that this turn has spent so far, earlier turns left out. Replaces the previous report."""


@dataclass(frozen=True)
class Turn:
    """One process, from a prompt to the agent's last message."""

    prompt: str
    cwd: Path
    temp: Path
    """A private, writable folder outside the worktree."""
    spawn: Spawn
    listener: Listener
    inbox: asyncio.Queue[Steer]
    """Notes that arrive meanwhile. The supervisor gives another turn for any that is not reported delivered."""
    conversation: str | None = None
    """The conversation to continue; None starts one."""
    shared: str = ""
    """What goes before the prompt, and is the same for many agents. It belongs where the provider can cache it."""
    model: str | None = None
    effort: str | None = None
    """How hard the model is to think. A CLI that has no such setting ignores it."""
    schema: dict[str, Any] | None = None
    """The JSON Schema of the answer. It is in the prompt too, and the supervisor validates what comes back."""
    budget: float | None = None
    """The most this process may spend, in US dollars."""
    checkout: Path | None = None
    """The user's checkout, if it is on this machine. What a CLI trusts or knows there holds in the worktree."""
    attachments: Path | None = None
    """The folder of the spec's pictures and other files, if it has any. The agent must be able to read them."""
    spawn_outside: Spawn | None = None
    """Starts a login helper of the user's own: outside the fence, with nothing withheld."""

    @property
    def whole_prompt(self) -> str:
        """For a CLI that has no other place for `shared` than the start of a conversation."""
        if self.conversation or not self.shared:
            return self.prompt
        return f"{self.shared}\n\n{self.prompt}"


class Adapter(Protocol):
    """An agent CLI. It is built from the `Settings` and keeps nothing between turns."""

    reports_cost: ClassVar[bool]
    reports_tokens: ClassVar[bool]
    caches_shared_text: ClassVar[bool]
    """Whether one agent's first request puts `Turn.shared` into a cache that other agents read."""

    def state_paths(self) -> list[Path]:
        """The CLI's conversation and login files, created if need be, which the fence leaves writable."""

    def protected_paths(self) -> list[Path]:
        """Settings, hooks and instructions inside the state paths, which a fence keeps read-only if it can."""

    def login_needs(self, checkout: Path | None = None) -> LoginNeeds:
        """The variables and secret folders of the login that the user has set up."""

    async def probe(self, spawn: Spawn, checkout: Path | None = None) -> ProviderHealth:
        """Whether it is installed and logged in, with the settings that it has in `checkout`.

        `spawn` starts a process in a scratch folder. No model is asked, and nothing that the checkout names is run.
        """

    async def run(self, turn: Turn) -> Result:
        """An agent's failure is a result, not an exception. May be cancelled at any moment."""


class Interactive(NamedTuple):
    argv: list[str]
    env: Mapping[str, str]
    """The variables to add."""


@runtime_checkable
class Attachable(Protocol):
    """An adapter whose conversations a person can take over, with `loki attach`."""

    def interactive(self, conversation: str) -> Interactive:
        """The command that opens the conversation on a terminal, in the worktree in which it was held."""
