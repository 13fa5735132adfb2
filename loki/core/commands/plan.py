"""What happens to the plan: a spec or a request comes in, and the planner answers."""

from typing import NamedTuple

from loki.contract.plan import Reading, TaskFile
from loki.core.state import Source


class RequestTaken(NamedTuple):
    """A follow-up in words."""

    text: str
    planned: bool
    """It goes to the planner. Otherwise it is one task."""


class SpecTaken(NamedTuple):
    """A spec: the session's first, or that one edited."""

    reading: Reading
    source: Source
    is_edit: bool
    keep_setup: bool
    """The user has named the setup, so the file's does not count."""
    keep_checks: bool


class Planned(NamedTuple):
    """The planner's answer to what `state.plan.wanted` asks for."""

    file: TaskFile
