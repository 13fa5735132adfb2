"""`apply`: the one way in which a state changes. Only `store.ledger` may import this package."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from loki.core.effects import Effect
from loki.core.rules import (
    accepting,
    agents,
    approving,
    checks,
    delivery,
    mending,
    ordering,
    plan,
    pulls,
    recovery,
    review,
    session,
    steering,
    tasks,
    undoing,
    visits,
    words,
)
from loki.core.rules.draft import Draft, rule
from loki.core.state import State

__all__ = [
    "Transition",
    "accepting",
    "agents",
    "apply",
    "approving",
    "checks",
    "delivery",
    "mending",
    "ordering",
    "plan",
    "pulls",
    "recovery",
    "review",
    "session",
    "steering",
    "tasks",
    "undoing",
    "visits",
    "words",
]


class Transition(NamedTuple):
    state: State
    effects: tuple[Effect, ...]
    reply: str
    """What to tell whoever gave the command. It may be empty."""


def apply(state: State, command: object, now: datetime) -> Transition:
    """Raises `LokiError` to refuse a user's request, and `IllegalMove` on a mistake of Loki's own."""
    draft = Draft(state, now)
    reply = rule(command, draft)
    session = replace(draft.state.session, updated_at=draft.now)
    return Transition(replace(draft.state, session=session), tuple(draft.effects), reply or "")
