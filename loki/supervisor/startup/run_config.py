"""What one run is held to: its settings, and what is to be done with its result."""

from dataclasses import dataclass, replace

from loki.contract.errors import conflict, invalid
from loki.contract.settings import Settings
from loki.contract.status import Phase, Provider, SessionStatus
from loki.core.launch import Launch
from loki.core.state import Delivery, RunRecord
from loki.core.task import Landed
from loki.repository.repo import Repo
from loki.store import config
from loki.store.ledger import Ledger
from loki.store.masking import concealed
from loki.workspace import copied


@dataclass(frozen=True)
class RunConfig:
    settings: Settings
    given: config.Layer
    """The settings that come from flags and variables."""
    delivery: Delivery
    task_providers: set[Provider]
    copied_secrets: dict[str, str]
    """The secrets in the files of `copy`, each with its name."""

    @classmethod
    def of(cls, launch: Launch, earlier: Ledger | None, repo: Repo) -> RunConfig:
        """A later run keeps what earlier flags and variables said, unless it is told otherwise."""
        given = config.merge(config.from_environment(), launch.flags)
        plan = launch.reading and launch.reading.plan
        named = {task.provider for task in plan.tasks} if plan else set()
        if earlier:
            given = config.merge(_kept(earlier, given), given)
            named |= {task.provider for task in earlier.state.tasks if not isinstance(task.state, Landed)}
        settings = config.load(repo.root, given)
        secrets = copied.secrets_of(repo.root, settings)
        if earlier:
            earlier.secrets.learn(secrets)
            settings.provider = settings.provider or earlier.state.run.provider
            _require_secrets(earlier, settings)
        return cls(settings, given, _delivery(launch, earlier, repo), set(filter(None, named)), secrets)

    def record(self, provider: Provider, marker: str, pid: int) -> RunRecord:
        """The timeout, and whatever loosens the fence, hold for this run alone."""
        settings = self.settings
        return RunRecord(
            provider=provider,
            marker=marker,
            pid=pid,
            fenced=settings.sandbox.enabled,
            jobs=settings.jobs,
            max_attempts=settings.attempts,
            budget=settings.budget,
            given={key: value for key, value in self.given.items() if key not in ("timeout", "sandbox")},
        )

    def phases_left_out(self, delivery: Delivery) -> tuple[Phase, ...]:
        if not delivery.is_requested:
            return Phase.DEPLOYMENT, Phase.MONITORING
        if not (delivery.deploy and self.settings.monitor.probe):
            return (Phase.MONITORING,)
        return ()


def _kept(earlier: Ledger, given: config.Layer) -> config.Layer:
    run = earlier.state.run
    kept = concealed(dict(run.given), earlier.secrets.reveal)
    if given.get("provider", run.provider) != run.provider:
        kept.pop("model", None)  # it was the other provider's
    return kept


def _require_secrets(earlier: Ledger, settings: Settings) -> None:
    """A secret in a command is stored as its variable's name."""
    state = earlier.state
    commands = [settings.model_dump_json()]
    if settings.checks is None:
        commands += [check.command for check in state.checks.shared]
    if state.checks.setup and not settings.setup:
        commands.append(state.checks.setup.command)
    for task in state.tasks:
        if task.check and not (isinstance(task.state, Landed) and task.state.tested):
            commands.append(task.check)
    if name := earlier.secrets.unknown(" ".join(commands)):
        raise invalid(f"A command of this session holds the value of {name}, which is not set here.", "Set it again.")


def _delivery(launch: Launch, earlier: Ledger | None, repo: Repo) -> Delivery:
    """A follow-up to a completed session, or a goal for one, is delivered only if it asks for that itself."""
    options = launch.options
    wanted = Delivery()
    if earlier and not (earlier.state.status is SessionStatus.COMPLETED and (launch.follows_up or launch.goal)):
        wanted = replace(earlier.state.delivery, goal_met=None)
    if options.merge:
        target = repo.branch() if repo.git_dir.exists() else ""
        if target is None:
            raise conflict("`--merge` needs a branch to merge into, and HEAD is detached.", "Run `git switch BRANCH`.")
        wanted = replace(wanted, merge_into=target)
    if options.proposes:
        wanted = replace(wanted, pr=True, draft=wanted.draft or options.draft, follow=options.follow)
    if options.deploy:
        wanted = replace(wanted, deploy=True, deployment="none")
    return wanted
