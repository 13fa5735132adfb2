"""Brings a state in line with git, which is the truth about what has landed."""

from dataclasses import replace

from loki.contract.text import some
from loki.core.commands import session as commands
from loki.core.requirement import Topic
from loki.core.rules import queue
from loki.core.rules.draft import Draft, rule
from loki.core.rules.tasks import land
from loki.core.state import CheckRecord
from loki.core.task import Held, Landed, TaskRecord, Waiting


@rule.register
def _tip_moved(command: commands.TipMoved, draft: Draft) -> None:
    draft.state = replace(draft.state, tip=command.tip)


@rule.register
def _branch_read(command: commands.BranchRead, draft: Draft) -> str | None:
    draft.state = replace(draft.state, tip=command.tip)
    gone = []
    for task in list(draft.tasks):
        if commit := command.commits.get(task.id):
            _is_on_the_branch(draft, task, commit)
        elif isinstance(task.state, Landed) and not task.archived:
            gone.append(task.id)
            _is_off_the_branch(draft, task)
        _has_saved_work(draft, task.id, command.refs.get(task.id))
    for task in draft.tasks.having(Held):
        if task.carrier and draft.tasks[task.carrier].is_settled:
            draft.put(replace(task, state=Held(None)))
    queue.refresh_all(draft)
    if gone:
        return f"These tasks are no longer on {draft.state.session.branch}, and run again: {some(gone)}."
    return None


@rule.register
def _result_merged(command: commands.ResultMerged, draft: Draft) -> None:
    """Once nothing is left to build, the project is the user's to change. Only what was proved still binds."""
    archive_settled(draft)
    state = draft.state
    if all(task.is_settled for task in state.tasks) and state.tip != state.base:
        items = [replace(each, archived=True, since=each.since or state.base) for each in state.requirements]
        proved = tuple(each for each in items if each.proof)
        retired = [each for each in items if not each.proof and each.task_ids and each.topic is not Topic.DOUBT]
        notes = tuple(replace(note, archived=True, needs_task=False) for note in state.notes)
        plan = replace(state.plan, assumptions=(), changes=(), unmet_needs=())
        draft.state = replace(state, requirements=proved, retired=(*state.retired, *retired), notes=notes, plan=plan)


@rule.register
def _base_moved(command: commands.BaseMoved, draft: Draft) -> None:
    checks = draft.state.checks
    setup = checks.setup and _untried(checks.setup)
    named = checks.named and tuple(map(_untried, checks.named))
    checks = replace(checks, setup=setup, named=named, detected=False)
    draft.state = replace(draft.state, base=command.commit, tip=command.commit, checks=checks)


@rule.register
def _relocated(command: commands.Relocated, draft: Draft) -> None:
    session = replace(
        draft.state.session, repository=command.repository, git_dir=command.git_dir, prd_path=command.prd_path
    )
    draft.state = replace(draft.state, session=session)


def archive_settled(draft: Draft) -> None:
    draft.put(*(replace(task, archived=True) for task in draft.tasks if task.is_settled))


def _untried(check: CheckRecord) -> CheckRecord:
    return CheckRecord(check.command, passed=check.passed)


def _is_on_the_branch(draft: Draft, task: TaskRecord, commit: str) -> None:
    if isinstance(task.state, Landed):
        draft.put(replace(task, state=replace(task.state, commit=commit)))
    else:
        land(draft, task.id, commit)


def _is_off_the_branch(draft: Draft, task: TaskRecord) -> None:
    conversation = replace(task.progress.conversation, id=None)
    draft.put_progress(task.id, replace(task.progress, free_attempts=len(task.attempts), conversation=conversation))
    draft.move(task.id, Waiting())


def _has_saved_work(draft: Draft, task_id: str, ref: str | None) -> None:
    draft.put_progress(task_id, replace(draft.progress(task_id), ref=ref))
    if not ref and isinstance(draft.tasks[task_id].state, Held):
        draft.move(task_id, Waiting())
