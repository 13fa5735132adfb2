"""What can be told from a state: who gets which note, and why a session cannot go on."""

from loki.contract.text import command_line, count, one_line, some
from loki.core import approval, names, reviewing
from loki.core.life import Cause, Ended, Ending
from loki.core.state import NoteRecord, State
from loki.core.task import Asking, Blocked, Failed, Landed, Origin, Skipped, SkipReason, TaskRecord


def notes_for(state: State, agent: str) -> list[NoteRecord]:
    """A note for one task goes to the agent that does that task, and to the reviewer."""
    binding = [note for note in state.notes if not note.archived]
    return [note for note in binding if _is_for(state, note, agent) or names.is_reviewer(agent)]


def _is_for(state: State, note: NoteRecord, agent: str) -> bool:
    if note.task_id in (None, agent):
        return True
    task = state.tasks[note.task_id] if note.task_id and note.task_id in state.tasks else None
    return bool(task and task.joined_to and state.tasks.holder(task.id).id == agent)


def undelivered(state: State, agent: str) -> list[NoteRecord]:
    if agent in state.tasks and state.tasks[agent].is_plain_revert:
        return []
    return [note for note in notes_for(state, agent) if note.receipts.get(agent) != "delivered"]


def before_new_work(state: State) -> str | None:
    """The commit that work which is asked for now will be compared with, if that is not the base."""
    return None if state.tip == state.base else state.tip


def why_not_landed(task: TaskRecord) -> str | None:
    """For a task that has failed or was skipped, the sentence that says why."""
    match task.state:
        case Failed(error=error):
            return error
        case Blocked(by=blocker):
            return f"It depends on {blocker}, which failed."
        case Skipped(reason=SkipReason.USER):
            return "Skipped by the user."
        case Skipped(reason=SkipReason.DROPPED):
            return "Dropped from the spec."
        case Skipped(reason=SkipReason.SPLIT, words=words):
            return f"The planner has replaced it with {words}."
        case Skipped(reason=SkipReason.SUPERSEDED):
            return "A later sync has taken its place."
        case Skipped(reason=SkipReason.REJECTED):
            return "Dropped when the session's branch was deleted."
        case Skipped(words=words):
            return f"No change needed: {words}"
    return None


def waived(state: State) -> set[str | None]:
    """Skipping a repair is how the user waives a check."""
    return {task.repairs for task in state.tasks if task.binds and task.was_skipped(SkipReason.USER)}


def checks_of_landed_tasks(state: State) -> list[str]:
    """The tasks' own checks that are not among the session's."""
    tasks = [task for task in state.tasks.having(Landed) if task.binds and task.origin is not Origin.REPAIR]
    shared = {check.command for check in state.checks.shared}
    return list(dict.fromkeys(task.check for task in tasks if task.check and task.check not in shared))


def unmerged_proofs(state: State) -> dict[str, str]:
    """Each requirement's proof, by its id. What has been merged is the user's to change, so it is left out."""
    return {item.id: item.proof for item in state.requirements if item.proof and not item.archived}


def has_anything_to_run(state: State) -> bool:
    """Whether any command can tell a good tree from a bad one."""
    return bool(state.checks.with_setup or checks_of_landed_tasks(state) or unmerged_proofs(state))


def has_work_left(state: State) -> bool:
    """Whether anything that the user has asked for is still to be planned or to land."""
    return bool(state.plan.wanted) or not all(task.is_settled or task.sync for task in state.tasks)


def leftovers(state: State) -> Ending | None:
    """Why a session cannot finish when no task is left to start: tasks have failed, or wait for an answer."""
    questions = {task.id: task.state.question for task in state.tasks if isinstance(task.state, Asking)}
    asker = next(iter(questions), "")
    how_to_answer = f'`{command_line("loki", "inject", "--task", asker)} "..."`'
    if failed := state.tasks.having(Failed):
        advice = _advice_on(failed[0])
        if questions:
            advice = f"Answer the question with {how_to_answer}. {advice}"
        return Ending(Cause.TASKS_FAILED, _summary_of(failed), advice)
    if questions:
        reason = f"Task {asker} asks: {questions[asker]}"
        if len(questions) > 1:
            reason += f" ({len(questions)} tasks have a question.)"
        return Ending(Cause.QUESTION, reason, f"Answer with {how_to_answer}, then run `loki resume`.")
    return None


def planner_asks(state: State) -> Ending | None:
    if not state.plan.questions:
        return None
    reason = f"The planner asks: {' '.join(state.plan.questions)}"
    return Ending(Cause.PLANNER_ASKS, reason, 'Answer with `loki inject "..."`, then run `loki resume`.')


_WHAT_IS_LEFT = {
    Cause.TASKS_FAILED: leftovers,
    Cause.QUESTION: leftovers,
    Cause.PLANNER_ASKS: planner_asks,
    Cause.APPROVAL: approval.wanted,
    Cause.UNVERIFIED: reviewing.needs_the_user,
}


def advice(state: State, ended: Ended) -> str | None:
    """What to do next, or None if a plain `loki resume` goes on. Advice that has been followed is not repeated."""
    what_is_left = _WHAT_IS_LEFT.get(ended.ending.cause)
    still = what_is_left(state) if what_is_left else ended.ending
    return still.advice if still else None


def _summary_of(failed: list[TaskRecord]) -> str:
    first = failed[0]
    error = why_not_landed(first) or ""
    cause = one_line(error.split("\n")[0], 600)
    if len(failed) == 1:
        return f"Task {first.id} did not land: {cause}"
    ids = [task.id for task in failed]
    return f"{count(len(failed), 'task')} did not land: {some(ids)}. {first.id}: {cause}"


def _advice_on(task: TaskRecord) -> str:
    see = command_line("loki", "tasks", task.id)
    skip = command_line("loki", "skip", task.id)
    return f"See `{see}`. Then `loki resume` tries again, or `{skip}` drops it."
