"""The jobs that agents do. A new one is a row here and a prompt in `loki/prompts/texts/`."""

from collections.abc import Callable
from dataclasses import dataclass

from loki.contract.settings import Settings
from loki.contract.status import Provider, Role
from loki.core import names
from loki.core.answers import Order, Plan, ProjectCommands, Review


@dataclass(frozen=True)
class RoleSpec[A]:
    role: Role
    """What the agent finds in `LOKI_ROLE`."""
    name: str
    """Its name in receipts and logs. A worker goes by the id of its task instead."""
    prompt: str
    answer: type[A]
    provider: Callable[[Settings], Provider | None] = lambda settings: None
    """The provider that the user has chosen for the role, if not the main one."""
    needs_setup: bool = True
    """Whether the project's dependencies are installed for it."""


WORKER = RoleSpec(Role.WORKER, "", "worker", str)
PLANNER = RoleSpec(Role.PLANNER, names.PLANNER, "planner", Plan)
MENDER = RoleSpec(Role.PLANNER, names.PLANNER, "mender", Plan)
COMMAND_FINDER = RoleSpec(Role.PLANNER, names.PLANNER, "command_finder", ProjectCommands)
ORDERER = RoleSpec(Role.PLANNER, names.PLANNER, "orderer", Order, needs_setup=False)
REVIEWER = RoleSpec(Role.REVIEWER, names.REVIEWER, "reviewer", Review, lambda settings: settings.reviewer)
