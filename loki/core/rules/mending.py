"""Takes in a mended plan. It may add work and correct the planner's own, but never lowers what the user asked for."""

from dataclasses import replace

from loki.contract import graph
from loki.contract.plan import TaskFile, TaskSpec
from loki.contract.status import Phase
from loki.contract.text import one_line, some
from loki.core import mending
from loki.core.commands.plan import PlanMended
from loki.core.rules import queue
from loki.core.rules.checks import name_commands
from loki.core.rules.draft import Draft, rule
from loki.core.rules.replan import Changes
from loki.core.rules.tasks import fail
from loki.core.task import Author, Blocked, Mending, Origin, Queued, SkipReason, TaskRecord, Waiting


@rule.register
def _mended(command: PlanMended, draft: Draft) -> None:
    troubled = [id for id in command.task_ids if isinstance(draft.tasks[id].state, Mending)]
    changes = _try_plan(draft, command.file, troubled) if command.file else Changes()
    has_new_checks = "the checks" in changes.changed
    for task_id in troubled:
        task = draft.tasks[task_id]
        if isinstance(task.state, Mending):
            _go_on(draft, task, task.state.error, has_new_checks or task_id in changes.changed)
    queue.refresh_all(draft)

    about = some(list(dict.fromkeys([*command.task_ids, *(need.task_id for need in command.needs)])))
    has_changed = changes != Changes()
    line = f"The planner was asked about {about}. {changes.summary() if has_changed else 'The plan stays as it was.'}"
    draft.emit_session("session:noted", line)
    draft.change_phase(Phase.DEVELOPMENT, detail=None)  # it has shown what the planner was doing
    plan = draft.state.plan
    plan = replace(plan, mends=plan.mends + 1, changes=(*plan.changes, line))
    waiting = tuple(need for need in plan.needs if need not in command.needs)
    unmet = () if changes.added or changes.changed else command.needs
    if plan.mends >= mending.MOST_MENDS:
        unmet += waiting
        waiting = ()
    draft.state = replace(draft.state, plan=replace(plan, needs=waiting, unmet_needs=(*plan.unmet_needs, *unmet)))


def _go_on(draft: Draft, task: TaskRecord, error: str, is_changed: bool) -> None:
    """A task that the planner has changed gets fresh attempts. Any other has those that it had left."""
    if is_changed:
        queue.reopen(draft, [task.id])
    elif task.counted_attempts < draft.state.run.max_attempts:
        draft.move(task.id, Waiting())
    else:
        fail(draft, task.id, error)


def _try_plan(draft: Draft, file: TaskFile, troubled: list[str]) -> Changes:
    """Tasks may have moved on while the planner worked. A plan that no longer makes a graph with them is not taken."""
    trial = Draft(draft.state, draft.now)
    changes = Changes()
    for spec in file.tasks:
        _place(trial, spec, troubled, changes)
    if changes.added:
        listed = {spec.id for spec in file.tasks}
        for task in [trial.tasks[id] for id in troubled if id not in listed]:
            _split(trial, task, changes)
    if graph.problem([(task.id, task.depends_on) for task in trial.tasks]):
        return Changes()
    if troubled:
        changes.changed += _replace_own_checks(trial, file.checks)
    draft.state = trial.state
    draft.effects += trial.effects
    return changes


def _place(draft: Draft, spec: TaskSpec, troubled: list[str], changes: Changes) -> None:
    new = queue.record_of(spec, draft, Author.PLANNER)
    if new.id not in draft.tasks:
        draft.put(replace(new, origin=Origin.MEND))
        draft.emit_task("task:added", new.id, f"added: {new.title}")
        changes.added.append(new.id)
        return
    old = draft.tasks[new.id]
    if not isinstance(old.state, Waiting | Queued | Blocked) and old.id not in troubled:
        return
    task = replace(old, depends_on=tuple(dict.fromkeys([*old.depends_on, *new.depends_on])))
    if old.written_by is Author.PLANNER:
        task = replace(task, title=new.title, description=new.description or old.description)
    if new.check and new.check != old.check and (not old.check or old.check_by is Author.PLANNER):
        task = replace(task, check=new.check, check_by=Author.PLANNER, check_passed_before=None)
    if task != old:
        draft.put(replace(task, progress=task.progress.unbriefed()))
        draft.emit_task("task:edited", task.id, "changed by the planner")
        changes.changed.append(task.id)


def _split(draft: Draft, task: TaskRecord, changes: Changes) -> None:
    """The new tasks take the place of one that the plan leaves out. One of the user's stays, and comes after them."""
    parts = [id for id in changes.added if not _follows(draft, id, task.id)]
    if not parts:
        return
    if task.written_by is not Author.PLANNER or (task.check and task.check_by is not Author.PLANNER):
        draft.put(replace(task, depends_on=(*task.depends_on, *parts)))
        changes.changed.append(task.id)
        return
    queue.skip(draft, task.id, SkipReason.SPLIT, one_line(some(parts)))
    changes.dropped.append(task.id)
    for other in list(draft.tasks):
        if task.id in other.depends_on and other.id not in parts:
            draft.put(replace(other, depends_on=tuple(dict.fromkeys([*other.depends_on, *parts]))))
    requirements = [
        replace(each, task_ids=(*each.task_ids, *parts)) if task.id in each.task_ids else each
        for each in draft.state.requirements
    ]
    draft.state = replace(draft.state, requirements=tuple(requirements))


def _follows(draft: Draft, task_id: str, earlier: str) -> bool:
    """Whether a task depends on another, directly or not."""
    seen = {task_id}
    frontier = [task_id]
    while frontier:
        current = frontier.pop()
        further = set(draft.tasks[current].depends_on) - seen if current in draft.tasks else set()
        seen |= further
        frontier += further
    return earlier in seen


def _replace_own_checks(draft: Draft, commands: list[str] | None) -> list[str]:
    """The planner may replace a check that it has named, but not just drop one. A new one gates at once."""
    state = draft.state
    current = [check.command for check in state.checks.shared]
    added = [command for command in commands or [] if command not in current]
    replaced = [command for command in state.plan.commands if command in current and command not in (commands or [])]
    if not added or not replaced:
        return []
    own = [command for command in state.plan.commands if command not in replaced]
    draft.state = replace(state, plan=replace(state.plan, commands=(*own, *added)))
    return name_commands(draft, None, [*(command for command in current if command not in replaced), *added])
