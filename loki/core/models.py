"""Which model takes a turn, and with how much effort."""

from typing import NamedTuple

from loki.contract.settings import Effort, Settings
from loki.contract.status import Provider
from loki.core.roles import RoleSpec
from loki.core.state import State
from loki.core.task import TaskRecord


class Choice(NamedTuple):
    """None leaves it to the provider's own settings."""

    model: str | None
    effort: Effort | None


def choose(settings: Settings, state: State, role: RoleSpec[object], task_id: str | None, provider: Provider) -> Choice:
    """A model's name holds only on the provider that it was named for, so work that falls back leaves it behind."""
    main = state.run.provider
    task = state.tasks[task_id] if task_id else None
    escalates = task is not None and _is_last_attempt(state, task)
    wishes: list[tuple[Provider, str | None]] = []
    if escalates:
        wishes.append((main, settings.models.escalate))
    if task:
        wishes.append((task.provider or main, task.model))
    wishes.append((role.provider(settings) or main, getattr(settings.models, role.role)))
    wishes.append((main, settings.model))
    model = next((name for named_for, name in wishes if name and named_for is provider), None)
    if escalates and settings.effort.escalate:
        return Choice(model, settings.effort.escalate)
    return Choice(model, getattr(settings.effort, role.role))


def _is_last_attempt(state: State, task: TaskRecord) -> bool:
    """A first attempt is never escalated, even if it is the only one."""
    return task.counted_attempts >= max(state.run.max_attempts, 2)
