"""What keeps an agent's work from the checks. Every call here blocks."""

from itertools import chain

from loki.contract.text import command_line
from loki.core.commands.tasks import Rejection
from loki.core.progress import Challenge, Refusal
from loki.core.state import State
from loki.core.task import TaskRecord
from loki.prompts.text import block, bullets, join, template
from loki.workspace.base import Snapshot
from loki.workspace.gate.ignored import ignored_ref
from loki.workspace.gate.objections import Kind, Lasts, Objection


def to_files(found: list[Objection], state: State, task_id: str) -> Rejection | None:
    """Send the work back for all that the gate has found, less what has been told once or accepted."""
    settled = _settled(state, task_id)
    standing = list(filter(None, (objection.remainder(settled) for objection in found)))
    if not standing:
        return None
    once = [objection for objection in standing if objection.lasts is Lasts.ONE_TURN]
    acceptable = [objection for objection in standing if objection.lasts is Lasts.UNTIL_ACCEPTED]
    detail = _summary(standing)
    refusal = None
    if acceptable:
        refusal = Refusal(_keys(acceptable), _summary(acceptable))
        detail += f" If that is as it should be, run `{command_line('loki', 'accept', task_id)}`."
    paragraphs = [f"{objection.summary}\n{objection.advice}" for objection in standing]
    return Rejection(
        outcome="conflict" if standing[0].kind is Kind.MARKERS else "sent-back",
        detail=detail,
        feedback=template("refused", objections=join(*paragraphs)),
        free=once == standing,
        settles=_keys(once),
        refusal=refusal,
    )


def left_standing(snapshot: Snapshot, ref: str) -> list[str]:
    """Return flags for the signs of lost work that the agent was told of and has not removed."""
    found = []
    for objection in snapshot.objections:
        flag = objection.summary.removeprefix("It ").removesuffix(".")
        if objection.kind is Kind.IGNORED:
            found.append(f"{flag} (they are saved in {ignored_ref(ref)})")
        elif objection.kind is Kind.STASH:
            found.append(flag)
    return found


def to_flags(task: TaskRecord, flags: tuple[str, ...]) -> Rejection | None:
    if not flags or Challenge.WEAKENED in task.progress.challenges:
        return None
    findings = block("findings", bullets([f"It {flag}" for flag in flags]))
    detail = f"It {'; '.join(flags)}."
    return Rejection("sent-back", detail, template("weakened", findings=findings), True, Challenge.WEAKENED)


def _settled(state: State, task_id: str) -> set[str]:
    """What was settled for held work stays so for the task that carries it."""
    keys = set(state.tasks[task_id].progress.settled)
    for holder in state.tasks.carried_by(task_id):
        keys.update(holder.progress.settled)
    return keys


def _summary(found: list[Objection]) -> str:
    return " ".join(objection.summary for objection in found)


def _keys(found: list[Objection]) -> tuple[str, ...]:
    return tuple(chain.from_iterable(objection.keys for objection in found))
