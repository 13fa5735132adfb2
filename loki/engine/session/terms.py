"""What one run is held to: its settings, and what is to be done with its result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from loki.contract.errors import conflict, invalid
from loki.contract.settings import Settings
from loki.contract.status import PhaseStatus, Provider, SessionStatus, TaskStatus
from loki.engine.launch import Launch
from loki.engine.phases import delivery
from loki.engine.records.ledger import Ledger
from loki.repository.repo import Repo
from loki.store import config
from loki.store.state import Delivery


@dataclass
class Terms:
    settings: Settings
    given: config.Layer
    """The settings that come from flags and variables."""
    delivery: Delivery
    task_providers: set[Provider]

    @classmethod
    def of(cls, launch: Launch, earlier: Ledger | None, repo: Repo) -> "Terms":
        """A later run keeps what earlier flags and variables said, unless it is told otherwise."""
        given = config.merge(config.from_environment(), launch.flags)
        plan = launch.reading and launch.reading.plan
        named = {task.provider for task in plan.tasks} if plan else set()
        if earlier:
            kept = _each_text(earlier.state.given, earlier.secrets.reveal)
            if given.get("provider", earlier.session.provider) != earlier.session.provider:
                kept.pop("model", None)
            given = config.merge(kept, given)
            named |= {task.provider for task in earlier.state.tasks if task.status is not TaskStatus.COMPLETED}
        settings = config.load(repo.root, given)
        if earlier:
            settings.provider = settings.provider or earlier.session.provider
            _require_secrets(earlier, settings)
        return cls(settings, given, _delivery(launch, earlier, repo), set(filter(None, named)))

    def write_into(self, ledger: Ledger, repo: Repo) -> None:
        state, settings = ledger.state, self.settings
        lasting = {key: value for key, value in self.given.items() if key != "timeout"}
        state.given = _each_text(lasting, ledger.secrets.mask)
        state.jobs, state.max_attempts, state.budget = settings.jobs, settings.attempts, settings.budget
        if self.delivery.merge_into == "":  # the repository is new, and has only now got its branch
            self.delivery.merge_into = repo.branch()
        state.delivery = self.delivery
        for phase, requested in delivery.phases(self.delivery, settings).items():
            if not requested:
                ledger.phase_info(phase).status = PhaseStatus.NOT_REQUESTED
        ledger.set_commands(settings.setup, settings.checks)


def _require_secrets(earlier: Ledger, settings: Settings) -> None:
    """A secret in a command is stored as its variable's name."""
    state = earlier.state
    kept = [*(state.checks or [] if settings.checks is None else []), None if settings.setup else state.setup]
    commands = [check.command for check in kept if check] + [
        task.check or "" for task in state.tasks if not task.progress.proved
    ]
    if name := earlier.secrets.unknown(" ".join([*commands, settings.model_dump_json()])):
        raise invalid(f"A command of this session holds the value of {name}, which is not set here.", "Set it again.")


def _delivery(launch: Launch, earlier: Ledger | None, repo: Repo) -> Delivery:
    """A follow-up to a completed session is delivered only if it asks for that itself."""
    options, wanted = launch.options, Delivery()
    if earlier and not (earlier.session.status is SessionStatus.COMPLETED and launch.follows_up):
        wanted = earlier.state.delivery.model_copy(deep=True)
    if options.merge:
        wanted.merge_into = repo.branch() if repo.git_dir.exists() else ""
        if wanted.merge_into is None:
            raise conflict("`--merge` needs a branch to merge into, and HEAD is detached.", "Run `git switch BRANCH`.")
    wanted.pr |= options.pr
    if options.deploy:
        wanted.deploy, wanted.deployment = True, "none"
    return wanted


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_each_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
