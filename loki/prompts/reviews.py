"""What a reviewer is told, and what a worker is told of a gap."""

from loki.contract.status import TaskStatus
from loki.contract.text import clip, one_line, plain
from loki.core import names, queries
from loki.core.requirement import RequirementRecord, Topic
from loki.core.state import State
from loki.core.task import Landed, Origin, TaskRecord
from loki.prompts import parts
from loki.prompts.text import block, bullets, join, template
from loki.store.memory import Memory

_MOST_CHANGED_FILES = 400
_WORK_CHARS = 60_000
_OTHER_ITEMS_CHARS = 20_000


def brief(memory: Memory, items: list[RequirementRecord], changes: dict[str, str], minds_the_rest: bool) -> str:
    """Of several reviewers, only the one who `minds_the_rest` looks for what no item covers."""
    state = memory.state
    tasks = [task for task in state.tasks if task.binds]
    # Once its result is merged, the project is the user's to change, and the spec binds no more.
    spec_binds = any(task.origin is Origin.SPEC for task in tasks)
    asked = {item.id for item in items}
    others = [_summary(item) for item in state.requirements if item.id not in asked]
    return join(
        parts.spec(memory, parts.READER_SPEC_CHARS) if spec_binds else None,
        parts.checks(memory),
        parts.requests(memory),
        parts.guidance(memory, queries.notes_for(state, names.REVIEWER)),
        block("planner_assumptions", bullets(list(state.plan.assumptions))),
        block("change", _change(state, changes)),
        block("who_built_what", _work(tasks, items)),
        block("not_yours_to_judge", clip("\n".join(others), _OTHER_ITEMS_CHARS)),
        block("earlier_verdicts", join(*map(_earlier_verdict, items))),
        template("review_the_rest") if minds_the_rest and spec_binds else None,
        _items(items),
    )


def send_back(items: list[RequirementRecord], problems: dict[str, str]) -> str:
    reasons = "\n".join(f"{item.id} cannot be used: {problems[item.id]}." for item in items)
    return join(template("verdicts_again", problems=block("problems", reasons)), _items(items))


def gap(item: RequirementRecord) -> str:
    """The description of the task that is to close a gap. Only now does a worker get to see the proof."""
    judgement = item.judgement
    assert judgement
    if item.topic is Topic.DOUBT:
        opening = template("gap_in_doubt", text=item.text, evidence=judgement.evidence)
    else:
        opening = template("gap", text=item.text, evidence=judgement.evidence)
    failing = template("gap_proof", output=block("check_output", judgement.output)) if judgement.proof else None
    return join(opening, judgement.fix, failing)


def _items(items: list[RequirementRecord]) -> str:
    return block("requirements", bullets([f"{item.id}: {item.text}\n{_hint(item)}" for item in items]))


def _hint(item: RequirementRecord) -> str:
    if item.topic is Topic.DOUBT:
        return "(a ruling)"
    hint = f"(kind: {item.kind})" if item.kind else "(you choose the kind)"
    return f"{hint} (before the work: {item.since[:12]})" if item.since else hint


def _summary(item: RequirementRecord) -> str:
    return f"{item.id} ({item.standing or 'with another reviewer'}): {one_line(item.text, 200)}"


def _change(state: State, changes: dict[str, str]) -> str:
    lines = [f"{letter} {plain(path)}" for path, letter in list(changes.items())[:_MOST_CHANGED_FILES]]
    if len(changes) > len(lines):
        lines.append(f"and {len(changes) - len(lines)} more")
    return "\n".join([f"The base, before the work, is commit {state.base}. Changed since then:", *lines])


def _work(tasks: list[TaskRecord], items: list[RequirementRecord]) -> str:
    """Every task with its hand-over. If they do not all fit, those of the reviewer's own items come first."""
    own = {id for item in items for id in item.task_ids}
    entries: list[str] = []
    room = _WORK_CHARS
    for task in sorted(tasks, key=lambda task: task.id not in own):
        entry = _account_of(task)
        room -= len(entry)
        if room < 0:
            entries.append(f"[{len(tasks) - len(entries)} more tasks are in `git log`.]")
            break
        entries.append(entry)
    return join(*entries)


def _account_of(task: TaskRecord) -> str:
    fate = f"landed as {task.state.commit[:12]}" if isinstance(task.state, Landed) else "did not land"
    lines = [f"Task {task.id} ({one_line(task.title, 120)}) {fate}."]
    if task.status is TaskStatus.SKIPPED:
        lines.append(f"It was skipped. {queries.why_not_landed(task)}")
    if task.commit_body:
        lines.append(f"Its agent said: {task.commit_body}")
    return "\n".join(lines).replace("\n", "\n  ")


def _earlier_verdict(item: RequirementRecord) -> str:
    judgement = item.judgement
    if not judgement:
        return ""
    text = join(
        f"{item.id} was found {judgement.standing}: {judgement.evidence}",
        block("proof", judgement.proof),
        block("output", judgement.output),
        item.dispute and f"A worker holds that proof to be wrong: {item.dispute}",
    )
    return text.replace("\n", "\n  ")
