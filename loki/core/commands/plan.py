"""What happens to the plan: a spec or a request comes in, and the planner answers."""

from typing import NamedTuple

from loki.contract.plan import Reading, TaskFile
from loki.core.answers import Order
from loki.core.state import Need, Source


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
    assumptions: tuple[str, ...] = ()
    map: str | None = None
    common_files: tuple[str, ...] = ()


class ListOrdered(NamedTuple):
    """The planner's answer to what `state.plan.order` asks for."""

    order: Order


class OrderingFailed(NamedTuple):
    """The planner has given no order that can be used, so the file's own holds."""

    why: str


class PlannerAsked(NamedTuple):
    """The planner cannot plan before it has the user's answer."""

    questions: tuple[str, ...]


class NotesTakenUp(NamedTuple):
    """The notes that came after work had landed get a task with this description."""

    description: str


class PlanMended(NamedTuple):
    """What has come of asking the planner about these tasks and needs. With no file, it gave no valid answer."""

    task_ids: tuple[str, ...]
    needs: tuple[Need, ...]
    file: TaskFile | None
