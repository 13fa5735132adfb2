"""What must hold before a session begins or goes on. Nothing is written until all of it does."""

import asyncio
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.status import Provider, SessionStatus
from loki.contract.text import some
from loki.core.launch import Launch
from loki.core.state import Source, Target
from loki.health import delivery, tools
from loki.health.agents import probe
from loki.repository import bases
from loki.repository.repo import Repo
from loki.sandbox.tree import ProcessTree
from loki.sessions.reading import read
from loki.store import config, lock, state_file
from loki.store.home import RepoSessions, SessionFiles
from loki.supervisor.startup.provider_choice import choose_providers
from loki.supervisor.startup.run_config import RunConfig
from loki.waiting import offload

if TYPE_CHECKING:
    from loki.cluster.joining import Joined


class Verified(NamedTuple):
    provider: Provider
    """The main one."""
    notices: list[str]
    """What the user should know."""
    cluster: Joined | None = None


async def verify(
    launch: Launch, run: RunConfig, sessions: RepoSessions, repo: Repo, processes: ProcessTree, temp: Path
) -> Verified:
    """The providers answer while git is asked."""
    address = run.settings.cluster_address
    notices, chosen = await asyncio.gather(
        offload(_inspect, launch, run, sessions, repo),
        _on_a_cluster(address, run, repo, temp) if address else _here(run, repo, processes, temp),
        return_exceptions=True,
    )
    if isinstance(notices, BaseException):  # if both object, this is the one to hear first
        raise notices
    if isinstance(chosen, BaseException):
        raise chosen
    return chosen._replace(notices=notices + chosen.notices)


async def _here(run: RunConfig, repo: Repo, processes: ProcessTree, temp: Path) -> Verified:
    here = partial(probe, settings=run.settings, processes=processes, folder=temp, checkout=repo.root)
    used, who_pays = await choose_providers(run.settings, run.task_providers, here)
    return Verified(used[0], who_pays)


async def _on_a_cluster(address: str, run: RunConfig, repo: Repo, temp: Path) -> Verified:
    from loki.cluster.joining import Joined  # a local run loads nothing of it

    cluster = await Joined.open(address, run.settings, repo, temp)
    used, who_pays = await choose_providers(run.settings, run.task_providers, cluster.probe)
    await cluster.settle_on(used)
    return Verified(used[0], cluster.notices + who_pays, cluster)


def _inspect(launch: Launch, run: RunConfig, sessions: RepoSessions, repo: Repo) -> list[str]:
    _require_git(repo)
    notices = config.near_misses()
    if missing := [path for path in run.settings.sandbox.writable if not Path(path).expanduser().exists()]:
        notices.append(f"`[sandbox] writable` has no effect on {some(missing)} until you create it.")
    if not launch.session:
        notices += _compare_with_earlier(launch, sessions, repo)
        notices += _describe_base(launch, repo)
    if run.delivery.pr:
        notices += _require_forge(launch, run, repo)
    if run.delivery.deploy:
        delivery.require_deploy_commands(run.settings)
    state_file.prepare()  # the providers and the fence take longer to answer
    return notices


def _require_git(repo: Repo) -> None:
    git = tools.git_health(repo.root)
    if not git.ready:
        raise invalid(git.detail, git.fix or "")


def _require_forge(launch: Launch, run: RunConfig, repo: Repo) -> list[str]:
    if launch.session:
        return delivery.require_forge(repo, read(SessionFiles(launch.session)).target, None, run.settings)
    return delivery.require_forge(repo, launch.target or Target(), launch.base or repo.head(), run.settings)


def _describe_base(launch: Launch, repo: Repo) -> list[str]:
    if repo.root == Path.home().resolve():
        raise invalid("Your home folder is no project.", "Run `git init` in the project's own folder.")
    specs = [Path(path) for path in launch.reading.files] if launch.reading else []
    head = repo.head()
    if not head:
        repo.require_new_folder(specs)
        return ["This is a new project, so it gets a git repository with an empty first commit."]
    left_out = [path for path in repo.uncommitted() if repo.root / path not in (*specs, repo.root / "loki.toml")]
    notices = bases.behind_upstream(repo, launch.target or bases.checked_out(repo))
    if launch.base:
        notices.append(f"The base is {launch.options.base} ({launch.base[:7]}).")
    elif left_out:
        notices.append(f"The base is HEAD ({head[:7]}), without your uncommitted changes to {some(left_out, 3)}.")
    return notices


def _compare_with_earlier(launch: Launch, sessions: RepoSessions, repo: Repo) -> list[str]:
    """A second `start` of the same spec would pay for the same work again."""
    if launch.options.new or not launch.source or launch.plan_only:
        return []
    latest = sessions.sessions()[:1]
    live_first = sorted(sessions.sessions(), key=lambda files: not lock.is_held(files.lock))
    for files in live_first:
        is_latest = files in latest
        try:
            state = read(files)
        except LokiError:
            if is_latest:
                raise
            continue
        session = state.session
        earlier = state.plan.source or Source("")
        same_text = earlier.digest == launch.source.digest
        origin = _origin(session.prd_path, earlier)
        if origin != _origin(launch.prd_path, launch.source) or not (origin or same_text):
            continue
        if not (repo.head() and repo.git.resolve(session.branch)):
            return []  # it belongs to an earlier repository in the same place
        if not state.status.ended:
            raise LokiError(
                ErrorCode.SESSION_ALREADY_RUNNING,
                f"Session {session.id} of this spec is active ({state.status}).",
                f"Watch it with `loki status --watch -s {session.id}`, or add `--new` to start another beside it.",
            )
        if state.status is not SessionStatus.COMPLETED:
            resume = "loki resume" if is_latest else f"loki resume -s {session.id}"
            cause = f"Session {session.id} of this spec is unfinished ({state.status})."
            raise LokiError(ErrorCode.CONFLICT, cause, f"Go on with `{resume}`, or add `--new` to begin anew.")
        if same_text:
            return [f"Session {session.id} has built this very spec already; this builds it again."]
        return []
    return []


def _origin(prd_path: str | None, source: Source) -> set[object]:
    """What was named as the spec. It is empty for standard input."""
    return {*source.paths(prd_path), *source.issues, *source.labels}
