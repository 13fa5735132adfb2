"""Shows a plan that waits for approval, and takes the user's edit of it."""

from loki.contract.errors import invalid
from loki.contract.pending_plan import PendingPlan
from loki.contract.plan import Requirement, TaskFile
from loki.contract.replies import ActionResponse
from loki.contract.report import RequirementResult
from loki.contract.requests import EditPlanRequest, StartOptions
from loki.core import approval, public, queries
from loki.core.requirement import Topic
from loki.core.state import State
from loki.core.task import Origin, SkipReason
from loki.operations import plan_file, preview, specs, steering
from loki.operations.estimating import estimate
from loki.sessions.reading import read, repo_of
from loki.store import config
from loki.store.home import SessionFiles
from loki.store.secrets import Secrets


def pending_plan(files: SessionFiles) -> PendingPlan:
    state = _awaiting(files)
    ranking = state.tasks.ranking
    tasks = [public.task(state.tasks[id], files.id) for id in ranking.one_by_one() if state.tasks[id].is_open]
    setup, checks = preview.commands(repo_of(state).root, state.session.started_in, state)
    return PendingPlan(
        session_id=files.id,
        requirements=[RequirementResult(**dict(each)) for each in _requirements(state)],
        assumptions=list(state.plan.assumptions),
        notes=[note.text for note in queries.notes_for(state, "")],
        tasks=tasks,
        longest_chain=[id for id in ranking.longest_chain() if state.tasks[id].is_open],
        setup=setup,
        checks=checks or [],
        estimate=estimate(files, state, tasks),
    )


def as_text(files: SessionFiles) -> str:
    """Write the plan as a task file. Commands that come from the settings are not the plan's, and are left out."""
    state = _awaiting(files)
    settings = config.load(repo_of(state).root, dict(state.run.given))
    setup, checks = preview.commands(repo_of(state).root, state.session.started_in, state)
    has_guessed = state.checks.named is None or any(check.is_guessed for check in state.checks.shared)
    planned = [task for task in state.tasks if task.origin in (Origin.SPEC, Origin.MEND)]
    file = TaskFile(
        setup=setup if state.checks.setup and not settings.setup else None,
        checks=None if has_guessed or settings.checks is not None else checks,
        requirements=_requirements(state),
        tasks=[plan_file.spec_of(task) for task in planned if not task.was_skipped(SkipReason.DROPPED)],
    )
    return Secrets().reveal(plan_file.dump(file, as_json=False))


def edit(files: SessionFiles, text: str) -> ActionResponse:
    """The text is held to all that any task file is held to."""
    repo = repo_of(_awaiting(files))
    file = specs.read(repo.root, repo, None, text.encode(), StartOptions(mode="import")).reading.plan
    if not file or not file.tasks:
        raise invalid("The plan has no tasks.", "Keep at least one.")
    return ActionResponse.model_validate(steering.send(files, EditPlanRequest(file=file)))


def _awaiting(files: SessionFiles) -> State:
    state = read(files)
    approval.require_awaited(state)
    return state


def _requirements(state: State) -> list[Requirement]:
    planned = [each for each in state.requirements if each.topic is Topic.PLAN]
    return [Requirement(id=each.id, text=each.text, tasks=list(each.task_ids), kind=each.kind) for each in planned]
