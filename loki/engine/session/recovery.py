"""Picks up after an earlier run, however it ended. Git is the truth about what has landed."""

from loki.contract.status import TaskStatus
from loki.contract.text import some
from loki.engine.records.facts import is_settled
from loki.engine.records.ledger import Ledger
from loki.engine.tasks.landing import complete
from loki.repository.branch import Branch
from loki.workspace.pool import Pool


def recover(ledger: Ledger, branch: Branch, pool: Pool, follow_up: bool) -> list[str]:
    """Returns what the user should know."""
    state = ledger.state
    branch.clear_stale_locks()
    branch.require_unused(pool.folder)
    pool.recover()
    branch.load_saved()
    if not (tip := branch.tip()):
        branch.point_at(tip := state.tip)
    state.tip = tip
    landed, gone = branch.landed(state.session.base_commit), []
    for task in state.tasks:
        if task.id in landed and task.status is not TaskStatus.COMPLETED:
            if not task.status.open:
                ledger.move(task, "reopen")
            complete(ledger, task, landed[task.id])
        elif task.id in landed:
            task.commit = landed[task.id]
        elif task.status is TaskStatus.COMPLETED and not task.progress.archived:
            gone.append(task.id)
            ledger.move(task, "reopen")
            task.commit, task.progress.free_attempts, task.progress.conversation = None, task.attempts, None
        ref = branch.work_ref(task.id)
        task.work_ref = ref if ref in branch.saved else None
        if not task.work_ref:
            task.progress.held, task.progress.carrier = False, None
    notices = [f"These tasks are no longer on {branch.name}, and run again: {some(gone)}."] * bool(gone)
    return notices + _move_base(ledger, branch, follow_up)


def _move_base(ledger: Ledger, branch: Branch, follow_up: bool) -> list[str]:
    """Build on HEAD once the result is merged, or while the base has not even passed its first try."""
    state, head, base = ledger.state, branch.repo.head(), ledger.session.base_commit
    checks = state.checks_and_setup()
    unstarted = state.tip == base and any(check.gate == "untried" for check in checks)
    if not head or head == base or not (follow_up or unstarted):
        return []
    if not branch.is_merged(state.tip, base, head):
        return [f"This builds on {branch.name}, which is not merged, and so without your newer commits."]
    for task in state.tasks:
        task.progress.archived = task.progress.archived or is_settled(task)
    if not any(task.status.open for task in state.tasks):
        state.requirements = []
    ledger.save()  # first: after a squash, the branch will no longer show that they have landed
    branch.point_at(head)
    state.tip = ledger.session.base_commit = head
    state.detected = False
    for check in checks:
        check.gate, check.old_failures = "untried", []
    why = "Nothing has landed yet" if unstarted else "The earlier result is merged"
    return [f"{why}, so this builds on HEAD ({head[:7]})."]
