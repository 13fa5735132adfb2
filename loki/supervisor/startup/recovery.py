"""Picks up after an earlier run, however it ended. Git is the truth about what has landed. Every call here blocks."""

from loki.contract.errors import conflict
from loki.core.commands.session import BaseMoved, BranchRead, ResultMerged
from loki.core.state import State
from loki.repository.branch import Branch
from loki.sessions.finding import session_branches
from loki.store.ledger import Ledger
from loki.workspace.pool import Pool


def recover(ledger: Ledger, branch: Branch, pool: Pool, follows_up: bool) -> list[str]:
    """Returns what the user should know."""
    state = ledger.state
    branch.clear_stale_locks()
    branch.require_unused(pool.folder)
    tip = branch.tip() or _restore_branch(state, branch)
    pool.recover()
    refs = {task.id: branch.work_ref(task.id) for task in state.tasks}
    saved = {task_id: ref for task_id, ref in refs.items() if ref in branch.saved}
    gone = ledger.apply(BranchRead(tip, branch.landed(state.base), saved))
    return list(filter(None, [*pool.take_notices(), gone, _move_base(ledger, branch, follows_up)]))


def _restore_branch(state: State, branch: Branch) -> str:
    """The branch has been deleted, or the repository cloned again."""
    repo = branch.repo
    tip = repo.git.resolve(state.tip) or session_branches(repo).get(state.session.id)
    if not tip:
        cause = f"This repository has neither {branch.name} nor its commits."
        raise conflict(cause, "Fetch the branch from where it is, or run `loki start --new`.")
    branch.point_at(tip)
    return tip


def _move_base(ledger: Ledger, branch: Branch, follows_up: bool) -> str | None:
    """Build on HEAD once the result is merged, or while the base has not even passed its first try."""
    state = ledger.state
    head = branch.repo.head()
    unstarted = state.tip == state.base and any(check.gate == "untried" for check in state.checks.with_setup)
    if not head or head == state.base or not (follows_up or unstarted):
        return None
    if not branch.is_merged(state.tip, state.base, head):
        return f"This builds on {branch.name}, which is not merged, and so without your newer commits."
    ledger.apply(ResultMerged())
    ledger.save()  # first: after a squash, the branch will no longer show that the tasks have landed
    branch.point_at(head)
    ledger.apply(BaseMoved(head))
    why = "Nothing has landed yet" if unstarted else "The earlier result is merged"
    return f"{why}, so this builds on HEAD ({head[:7]})."
