"""The bookkeeping of a task's attempts: what counts, what goes back to the agent, and when it has failed."""

import re
from dataclasses import dataclass
from hashlib import sha256

from loki.contract.base import now
from loki.contract.session import Attempt, Outcome
from loki.contract.text import clip, count, one_line
from loki.engine.run import Run
from loki.store.state import TaskRecord

_DETAIL_CHARS = 2500


@dataclass
class Setback:
    outcome: Outcome
    detail: str
    """For the user. Its first line is the summary."""
    feedback: str
    """For the agent."""
    free: bool = False
    """Whether the attempt does not count toward the limit."""


def begin(run: Run, task: TaskRecord) -> None:
    if not task.progress.attempt_open:
        task.progress.attempt_open = True
        task.attempts += 1
        provider = task.provider or run.state.session.provider
        task.history.append(Attempt(number=task.attempts, provider=provider, started_at=now()))


def end(task: TaskRecord, outcome: Outcome, detail: str | None = None) -> None:
    task.progress.attempt_open = False
    attempt = task.history[-1]
    attempt.outcome, attempt.ended_at, attempt.detail = outcome, now(), detail and clip(detail, _DETAIL_CHARS)


def go_back(run: Run, task: TaskRecord, setback: Setback) -> None:
    """Prepare the next attempt, or fail the task if there is none left."""
    progress, summary = task.progress, one_line(setback.detail.split("\n")[0], 300)
    end(task, setback.outcome, setback.detail)
    progress.feedback, progress.finished_tree = setback.feedback, None
    progress.free_attempts += setback.free
    if not setback.free and task.attempts - progress.free_attempts >= run.settings.attempts:
        task.error = task.history[-1].detail
        run.ledger.move(task, "fail")
        run.ledger.emit_task("task:failed", task, f"failed after {count(task.attempts, 'attempt')}: {summary}")
        run.board.rebuild()
        return
    digest = None if setback.free else _digest(setback.detail)
    if digest and digest == progress.failure_digest:
        progress.conversation, digest = None, None
        summary += " It failed the same way twice, so a fresh conversation starts."
    progress.failure_digest = digest
    run.ledger.emit_task("task:conflicted" if setback.outcome == "conflict" else "task:retried", task, summary)


def _digest(detail: str) -> str:
    """Times, addresses and commit ids differ between two runs of the same failure."""
    return sha256(re.sub(r"[\d.]+ ?m?s\b|0x[\da-f]+|\b[\da-f]{7,}\b|\d+[.:-]\d+", "", detail).encode()).hexdigest()[:16]
