"""What must hold before a session begins or goes on. Nothing is written until all of it does."""

import asyncio
from pathlib import Path

from loki import providers
from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.replies import ProviderHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider, SessionStatus
from loki.contract.text import some
from loki.engine.launch import Launch
from loki.engine.phases import delivery
from loki.engine.session.terms import Terms
from loki.operations import health, observe
from loki.repository.repo import Repo
from loki.sandbox.tree import ProcessTree
from loki.store import config
from loki.store.home import RepoSessions
from loki.waiting import offload


async def verify(
    launch: Launch, terms: Terms, shelf: RepoSessions, repo: Repo, family: ProcessTree, temp: Path
) -> tuple[Provider, list[str]]:
    """The main provider, and what the user should know. The providers answer while git is asked."""
    notices, chosen = await asyncio.gather(
        offload(_inspect, launch, terms, shelf, repo),
        _choose_providers(terms.settings, terms.task_providers, family, temp),
        return_exceptions=True,
    )
    if isinstance(notices, BaseException):  # if both object, this is the one to hear first
        raise notices
    if isinstance(chosen, BaseException):
        raise chosen
    return chosen[0], notices + chosen[1]


def _inspect(launch: Launch, terms: Terms, shelf: RepoSessions, repo: Repo) -> list[str]:
    _require_tools(terms.settings, repo)
    notices = config.near_misses()
    if missing := [path for path in terms.settings.sandbox.writable if not Path(path).expanduser().exists()]:
        notices.append(f"`[sandbox] writable` has no effect on {some(missing)} until you create it.")
    if not launch.session:
        notices += _compare_with_earlier(launch, shelf, repo)
        notices += _describe_base(launch, repo)
    delivery.require_means(terms.delivery, terms.settings, repo)
    return notices


def _describe_base(launch: Launch, repo: Repo) -> list[str]:
    if repo.root == Path.home().resolve():
        raise invalid("Your home folder is no project.", "Run `git init` in the project's own folder.")
    specs = [Path(launch.prd_path)] if launch.prd_path else []
    if specs and launch.reading and launch.reading.plan and launch.reading.plan.spec:
        specs.append((specs[0].parent / launch.reading.plan.spec).resolve())
    if not (head := repo.head()):
        repo.require_new_folder(specs)
        return ["This is a new project, so it gets a git repository with an empty first commit."]
    left_out = [path for path in repo.uncommitted() if repo.root / path not in (*specs, repo.root / "loki.toml")]
    if not left_out:
        return []
    return [f"The base is HEAD ({head[:7]}), without your uncommitted changes to {some(left_out, 3)}."]


def _compare_with_earlier(launch: Launch, shelf: RepoSessions, repo: Repo) -> list[str]:
    """A second `start` of the same spec would pay for the same work again."""
    if launch.options.new or not launch.source or launch.plan_only:
        return []
    for number, files in enumerate(shelf.sessions()):
        try:
            stored = observe.read(files)
        except LokiError:
            if number == 0:
                raise
            continue
        session = stored.session
        same_text = stored.source and stored.source.digest == launch.source.digest
        if session.prd_path != launch.prd_path or not (session.prd_path or same_text):
            continue
        # Without its branch it belongs to an earlier repository in the same place.
        if not (repo.head() and repo.git.resolve(session.branch)):
            break
        if session.status is not SessionStatus.COMPLETED:
            which = f" -s {session.id}" if number else ""
            raise LokiError(
                ErrorCode.CONFLICT,
                f"Session {session.id} of this spec is unfinished ({session.status}).",
                f"Go on with `loki resume{which}`, or add `--new` to begin anew.",
            )
        return [f"Session {session.id} has built this very spec already; this builds it again."] * bool(same_text)
    return []


def _require_tools(settings: Settings, repo: Repo) -> None:
    if not (git := health.git_health(repo.root)).ready:
        raise invalid(git.detail, git.fix or "")
    if not (fence := health.fence_health(settings)).ready:
        raise LokiError(ErrorCode.SANDBOX_NOT_AVAILABLE, fence.detail, fence.fix or "")


async def _choose_providers(
    settings: Settings, named: set[Provider], family: ProcessTree, folder: Path
) -> tuple[Provider, list[str]]:
    """The main provider, and a line for each on who pays. Drops a fallback that is not ready."""
    needed = {*named, *filter(None, [settings.provider, settings.reviewer if settings.review else None])}
    probes = (health.probe(each, settings, family, folder) for each in sorted({*needed, *settings.fallback}))
    found = {each.provider: each for each in await asyncio.gather(*probes)}
    if not (main := settings.provider):
        for main in health.candidates(settings):
            found[main] = found.get(main) or await health.probe(main, settings, family, folder)
            if found[main].ready:
                break
        else:
            raise _none_ready([found[each] for each in health.candidates(settings)])
    for each in (found[provider] for provider in sorted(needed)):
        if not each.ready:
            raise LokiError(ErrorCode.PROVIDER_NOT_AVAILABLE, each.problem or "", each.fix or "")
    unready = [found[each] for each in settings.fallback if not found[each].ready]
    settings.fallback = [each for each in settings.fallback if found[each].ready]
    used = dict.fromkeys([main, *sorted(needed), *settings.fallback])
    uncounted = []
    for provider in used:
        adapter = providers.load(provider, settings)
        if settings.budget and not adapter.reports_cost:
            raise invalid(
                f"A budget cannot be kept with {provider}, which reports no cost.",
                "Use `--max-tokens` instead." if adapter.reports_tokens else "Use `--max-tokens` or `--timeout`.",
            )
        if settings.max_tokens and not adapter.reports_tokens:
            uncounted.append(f"The token limit does not cover {provider}, which reports no tokens. `--timeout` does.")
    names = {each: " ".join(filter(None, (each, found[each].version))) for each in used}
    lines = [f"{names[each]} is paid for by {found[each].login}." for each in used]
    left_out = [f"The fallback {each.provider} is left out. {each.problem} {each.fix}" for each in unready]
    return main, lines + uncounted + left_out


def _none_ready(probed: list[ProviderHealth]) -> LokiError:
    closest = next((each for each in probed if each.version), probed[0])
    problems = " ".join(each.problem or "" for each in probed if each is not closest) + f" {closest.problem}"
    next_step = f"{closest.fix} `loki health` shows each provider; `loki demo` needs none."
    return LokiError(ErrorCode.PROVIDER_NOT_AVAILABLE, f"No provider is ready. {problems}", next_step)
