"""A dry run: what would run, worked out by the session's own rules without a provider, a repository or a write."""

from pathlib import Path
from typing import Literal

from loki.contract.base import now
from loki.contract.plan import Preview
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.contract.text import count, some
from loki.core import public
from loki.core.commands.session import FailuresRetried
from loki.core.launch import Launch
from loki.core.state import RunRecord, SessionRecord, State
from loki.core.task import Failed, Landed
from loki.health.delivery import require_deploy_commands
from loki.sessions.reading import read
from loki.spec import detect
from loki.store import config
from loki.store.home import SessionFiles
from loki.store.ledger import imagine
from loki.store.secrets import Secrets


def preview(launch: Launch) -> Preview:
    before = read(SessionFiles(launch.session)) if launch.session else _blank_state()
    settings = config.load(launch.root, dict(before.run.given), config.from_environment(), launch.flags)
    if launch.options.deploy:
        require_deploy_commands(settings)
    retry = [FailuresRetried()] if launch.retries_failures else []
    state, replies = imagine(before, [*retry, *launch.commands(settings)])

    mode: Literal["import", "plan"] = "plan" if state.plan.wanted else "import"
    setup, checks = commands(launch.root, state.session.started_in or launch.started_in, state)
    open_tasks = {task.id: task for task in state.tasks if task.is_open}
    ranking = state.tasks.ranking
    return Preview(
        mode=mode,
        summary=_summary(launch, state, len(open_tasks)),
        tasks=[public.task(open_tasks[id], state.session.id) for id in ranking.one_by_one() if id in open_tasks],
        already_done=_already_done(launch, state),
        longest_chain=[id for id in ranking.longest_chain() if id in open_tasks],
        setup=setup,
        checks=checks or [],
        checks_from=None if checks is None else _source_of_checks(launch, settings, state),
        notices=_notices(launch, state, replies),
    )


def _blank_state() -> State:
    session = SessionRecord("", None, "", "", "", now(), now())
    return State(session=session, run=RunRecord(Provider.CUSTOM), base="", tip="")


def commands(root: Path, started_in: str, state: State) -> tuple[str | None, list[str] | None]:
    """The setup and the checks: those that are named, or else those that the checkout shows."""
    known = state.checks
    conceal = Secrets().conceal
    found_setup, found_checks = detect.commands(root, started_in)
    setup = known.setup.command if known.setup else found_setup and conceal(found_setup)
    if known.named is not None or known.detected:
        return setup, [check.command for check in known.shared]
    return setup, [conceal(command) for command in found_checks] or None


def _source_of_checks(launch: Launch, settings: Settings, state: State) -> str:
    if "checks" in launch.flags:
        return "the command line"
    if settings.checks is not None and "checks" not in state.run.given:
        return "the settings"
    if state.checks.named is not None or state.checks.detected:
        return "the session" if launch.session else "the task file"
    if state.plan.wanted:
        return "the project, unless the planner names others"
    return "the project"


def _summary(launch: Launch, state: State, open_tasks: int) -> str:
    if launch.session and state.plan.wanted:
        return f"Session {state.session.id} would call the planner."
    if launch.session:
        return f"Session {state.session.id} would have {count(open_tasks, 'open task')}."
    if launch.reading:
        return launch.reading.summary
    if state.plan.wanted:
        return "A new session would plan the request."
    return "A new session would take the request as one task."


def _already_done(launch: Launch, state: State) -> int:
    if launch.reading and not launch.session:
        return launch.reading.already_done
    return len(state.tasks.having(Landed))


def _notices(launch: Launch, state: State, replies: list[str]) -> list[str]:
    notices = list(launch.notices)
    if launch.reading and launch.session:
        notices.append(launch.reading.summary)
    if launch.reading:
        notices += launch.reading.notices
    notices += replies
    if failed := [task.id for task in state.tasks.having(Failed)]:
        notices.append(f"These tasks would stay failed: {some(failed)}. `loki retry` reopens them.")
    return notices
