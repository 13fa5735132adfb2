"""A task's way from the queue to the branch: what counts as an attempt, and when it has failed."""

import re
from dataclasses import replace
from hashlib import sha256
from typing import Any

from loki.contract.session import Attempt, Outcome
from loki.contract.text import clip, count, end_of, one_line
from loki.core import mending, queries
from loki.core.commands import tasks as commands
from loki.core.effects import Log, Remember
from loki.core.life import Active
from loki.core.progress import NeedsTurn, ProviderConversation, ReadyToLand
from loki.core.rules import queue, undone
from loki.core.rules.draft import Draft, IllegalMove, rule
from loki.core.state import Need
from loki.core.task import Asking, Failed, Held, Landed, Mending, Origin, Running, SkipReason, Waiting

_DETAIL_CHARS = 2500
_LAST_WORDS_CHARS = 220
# Times, addresses and commit ids differ between two runs of the same failure.
_INCIDENTAL = re.compile(r"[\d.]+ ?m?s\b|0x[\da-f]+|\b[\da-f]{7,}\b|\d+[.:-]\d+")


@rule.register
def _started(command: commands.TaskStarted, draft: Draft) -> None:
    if not isinstance(draft.state.life, Active):
        raise IllegalMove("a task starts only while the session runs")
    draft.move(command.task_id, Running("preparing its worktree"))
    task = draft.tasks[command.task_id]
    draft.put(replace(task, started_at=task.started_at or draft.now))
    draft.emit_task("task:started", task.id, f"started: {task.title}")
    holders = [draft.tasks.holder(id) for id in task.depends_on]
    if taken := [holder for holder in holders if isinstance(holder.state, Held)]:
        draft.put(*(replace(holder, state=Held(task.id)) for holder in taken))
        queue.refresh_all(draft)


@rule.register
def _restored(command: commands.WorkRestored, draft: Draft) -> None:
    progress = draft.running(command.task_id).progress
    if command.node != progress.node:  # a provider keeps its conversations on its own machine
        progress = replace(progress, node=command.node, conversation=ProviderConversation())
    step = command.turn or progress.step
    draft.put_progress(
        command.task_id, replace(progress, workspace=command.workspace, inherited=command.inherited, step=step)
    )


@rule.register
def _displaced(command: commands.TaskDisplaced, draft: Draft) -> None:
    draft.running(command.task_id)
    draft.move(command.task_id, Waiting())
    queue.refresh_all(draft)
    draft.emit_task("task:reopened", command.task_id, f"goes on from its saved work. {command.reason}")


@rule.register
def _attempt_began(command: commands.AttemptBegan, draft: Draft) -> None:
    task = draft.running(command.task_id)
    if not task.attempt_is_open:
        provider = task.provider or draft.state.run.provider
        attempt = Attempt(number=len(task.attempts) + 1, provider=provider, started_at=draft.now)
        draft.put(replace(task, attempts=(*task.attempts, attempt)))


@rule.register
def _turn_needed(command: commands.TurnNeeded, draft: Draft) -> None:
    progress = draft.running(command.task_id).progress
    draft.put_progress(command.task_id, replace(progress, step=progress.turn))


@rule.register
def _answered(command: commands.AgentAnswered, draft: Draft) -> None:
    task = draft.running(command.task_id)
    progress = replace(task.progress, step=NeedsTurn(conflicted=task.progress.turn.conflicted))
    hand_overs = tuple(dict.fromkeys(filter(None, (*task.hand_overs, command.hand_over))))
    task = replace(task, hand_overs=hand_overs, last_words=command.message or task.last_words)
    draft.put(replace(task, state=Running("saving its work"), progress=progress))


@rule.register
def _own_check_tried(command: commands.OwnCheckTried, draft: Draft) -> None:
    draft.put(replace(draft.running(command.task_id), check_passed_before=command.passed))
    if command.passed:
        draft.effects.append(Log(command.task_id, "-- its check passes before the work, so it will prove nothing"))


@rule.register
def _flagged(command: commands.WorkFlagged, draft: Draft) -> None:
    """A revert takes the task's tests with it, as the user has asked."""
    task = draft.running(command.task_id)
    draft.put(replace(task, flags=() if task.is_plain_revert else command.flags))


@rule.register
def _finished(command: commands.WorkFinished, draft: Draft) -> None:
    task = draft.running(command.task_id)
    step = ReadyToLand(command.tree, command.needs, command.dispute, command.message)
    draft.put_progress(task.id, replace(task.progress, step=step, refusal=None))


@rule.register
def _rejected(command: commands.WorkRejected, draft: Draft) -> None:
    """Prepare the next attempt, or fail the task if there is none left."""
    task = draft.running(command.task_id)
    rejection = command.rejection
    _end_attempt(draft, task.id, rejection.outcome, rejection.detail)
    conflicted = task.progress.turn.conflicted if rejection.conflicted is None else rejection.conflicted
    turn = NeedsTurn(rejection.feedback, rejection.feedback is None, conflicted, commits=rejection.commits)
    progress = replace(task.progress, step=turn)
    progress = replace(progress, settled=(*progress.settled, *rejection.settles), refusal=rejection.refusal)
    if rejection.challenge:
        progress = replace(progress, challenges=(*progress.challenges, rejection.challenge))
    if rejection.conflicted:
        earlier = [each for each in progress.landed_words if each.path not in rejection.conflicted]
        progress = replace(progress, landed_words=(*earlier, *rejection.landed_words))
    if rejection.free:
        progress = replace(progress, free_attempts=progress.free_attempts + 1)
    draft.put_progress(task.id, progress)

    summary = one_line(rejection.detail.split("\n")[0], 300)
    task = draft.tasks[task.id]
    is_last = not rejection.free and task.counted_attempts >= draft.state.run.max_attempts
    wants_planner = (is_last or rejection.mend_now) and not rejection.final
    if wants_planner and mending.may_mend(draft.state, task, rejection.outcome):
        draft.put_progress(task.id, replace(progress, mended=True))
        draft.move(task.id, Mending(clip(rejection.detail, _DETAIL_CHARS)))
        draft.emit_task("task:retried", task.id, f"{summary} The planner looks at it.")
        return
    if is_last or rejection.final:
        fail(draft, task.id, rejection.detail)
        return
    if _fails_the_same_way(draft, task.id, rejection):
        summary += " It failed the same way twice, so a fresh conversation starts."
    draft.emit_task("task:conflicted" if rejection.outcome == "conflict" else "task:retried", task.id, summary)


@rule.register
def _broke(command: commands.TaskBroke, draft: Draft) -> None:
    draft.running(command.task_id)
    _end_attempt(draft, command.task_id, "broke", command.error)
    fail(draft, command.task_id, command.error)


@rule.register
def _asked(command: commands.QuestionAsked, draft: Draft) -> None:
    draft.move(command.task_id, Asking(command.question, command.about_check))
    progress = draft.progress(command.task_id)
    if isinstance(progress.step, ReadyToLand):
        draft.put_progress(command.task_id, replace(progress, step=replace(progress.step, dispute=None)))
    draft.emit("input:requested", f"{command.task_id} asks: {command.question}", noteId=None, taskId=command.task_id)


@rule.register
def _held(command: commands.WorkHeld, draft: Draft) -> None:
    draft.move(command.task_id, Held(None))
    _end_attempt(draft, command.task_id, "held")
    message = "its checks are red, as test-first work may be; it lands with the next task"
    draft.emit_task("task:held", command.task_id, message)
    queue.refresh_all(draft)


@rule.register
def _released(command: commands.HeldWorkReleased, draft: Draft) -> None:
    for task in draft.tasks.having(Held):
        if not task.carrier:
            draft.put(replace(task, lands_with_next=False))
            draft.move(task.id, Waiting())
    queue.refresh_all(draft)


@rule.register
def _not_needed(command: commands.NoChangeNeeded, draft: Draft) -> None:
    task = draft.running(command.task_id)
    _end_attempt(draft, task.id, "not-needed")
    queue.skip(draft, task.id, SkipReason.NOT_NEEDED, command.why)
    _report_needs(draft, task.id, command.needs)
    why = queries.why_not_landed(draft.tasks[task.id])
    draft.effects.append(Remember("notes", one_line(f"{task.title}: {why}", 500), task.id))
    queue.refresh_all(draft)


@rule.register
def _landed(command: commands.TaskLanded, draft: Draft) -> None:
    task = draft.running(command.task_id)
    if queries.undelivered(draft.state, task.id):
        raise IllegalMove(f"{task.id} cannot land before its agent has had every note")
    carried = draft.tasks.carried_by(task.id)
    draft.state = replace(draft.state, tip=command.commit)
    if task.origin in (Origin.NOTE, Origin.REQUEST, Origin.FEEDBACK):
        _overtake_landed(draft)
    for each in (*carried, task):
        land(draft, each.id, command.commit)
    if task.flags:
        draft.warn(f"{task.id} has landed with a change that {'; '.join(task.flags)}.")
    if carried:
        queue.refresh_all(draft)
    else:
        queue.refresh_dependents(draft, task.id)


@rule.register
def _put_away(command: commands.WorkPutAway, draft: Draft) -> None:
    progress = replace(draft.progress(command.task_id), ref=command.ref)
    if command.interrupted:
        progress = replace(progress, step=replace(progress.turn, interrupted=True))
    draft.put_progress(command.task_id, progress)


def land(draft: Draft, task_id: str, commit: str) -> None:
    """Record that a task's commit is on the branch."""
    draft.move(task_id, Landed(draft.now, commit))
    task = draft.tasks[task_id]
    if isinstance(task.progress.step, ReadyToLand):
        _report_needs(draft, task_id, task.progress.step.needs)
    if task.sync and task.sync.moves_base:
        draft.state = replace(draft.state, base=task.sync.commit)
    draft.put_progress(task_id, replace(task.progress, step=NeedsTurn(), ref=None))
    if task.attempts and not task.attempts[-1].outcome:
        change_attempt(draft, task_id, outcome="landed", ended_at=draft.now)
    hand_over = f"{one_line(task.title, 100)}: {task.commit_body}".removesuffix(": ")
    draft.effects.append(Remember("notes", hand_over, task_id))
    if task.undoes:
        undone.take_effect(draft, task_id)
    draft.emit_task("task:completed", task_id, f"landed as {commit[:7]}")


def fail(draft: Draft, task_id: str, error: str) -> None:
    """The agent's own last words join the first line, which is what every view of a failure shows."""
    task = draft.tasks[task_id]
    summary, newline, rest = error.partition("\n")
    summary = one_line(summary, 300)
    if task.last_words:
        summary += f" Its agent said: {end_of(task.last_words, _LAST_WORDS_CHARS)}"
    draft.move(task_id, Failed(draft.now, f"{summary}{newline}{clip(rest, _DETAIL_CHARS)}"))
    draft.emit_task("task:failed", task_id, f"failed after {count(task.counted_attempts, 'attempt')}: {summary}")
    queue.refresh_all(draft)


def change_attempt(draft: Draft, task_id: str, **changes: Any) -> None:
    """Change the task's latest attempt."""
    task = draft.tasks[task_id]
    if not task.attempts:
        raise IllegalMove(f"{task_id} has had no attempt")
    changed = task.attempts[-1].model_copy(update=changes)
    draft.put(replace(task, attempts=(*task.attempts[:-1], changed)))


def _end_attempt(draft: Draft, task_id: str, outcome: Outcome, detail: str | None = None) -> None:
    if draft.tasks[task_id].attempt_is_open:
        change_attempt(
            draft, task_id, outcome=outcome, ended_at=draft.now, detail=detail and clip(detail, _DETAIL_CHARS)
        )


def _report_needs(draft: Draft, task_id: str, words: tuple[str, ...]) -> None:
    """Once the planner has been asked as often as it may be, a need only goes into the report."""
    plan = draft.state.plan
    needs = tuple(Need(task_id, each) for each in words)
    if plan.mends < mending.MOST_MENDS:
        plan = replace(plan, needs=(*plan.needs, *needs))
    else:
        plan = replace(plan, unmet_needs=(*plan.unmet_needs, *needs))
    draft.state = replace(draft.state, plan=plan)


def _overtake_landed(draft: Draft) -> None:
    for task in draft.tasks.having(Landed):
        if isinstance(task.state, Landed) and task.check and not task.state.tested:
            draft.put(replace(task, state=replace(task.state, overtaken=True)))


def _fails_the_same_way(draft: Draft, task_id: str, rejection: commands.Rejection) -> bool:
    """An agent that is stuck gets a fresh conversation."""
    progress = draft.progress(task_id)
    digest = None
    if not rejection.free:
        digest = sha256(_INCIDENTAL.sub("", rejection.detail).encode()).hexdigest()[:16]
    if digest and digest == progress.failure_digest:
        fresh = replace(progress.conversation, id=None)
        draft.put_progress(task_id, replace(progress, conversation=fresh, failure_digest=None))
        return True
    draft.put_progress(task_id, replace(progress, failure_digest=digest))
    return False
