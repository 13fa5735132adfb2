"""Picks up after an earlier run, however it ended. Git is the truth about what has landed. Every call here blocks."""

from loki.contract.errors import conflict
from loki.core.commands.delivery import ResultRejected, Synced, TargetSet
from loki.core.commands.session import BaseMoved, BranchRead, ResultMerged
from loki.core.launch import Launch
from loki.core.state import State, Target
from loki.core.task import Landed
from loki.repository import bases
from loki.repository.branch import Branch
from loki.repository.checkout import Checkout
from loki.sessions.finding import session_branches
from loki.sessions.reading import branch_deleted
from loki.store.ledger import Ledger
from loki.workspace.pool import Pool


def recover(ledger: Ledger, branch: Branch, pool: Pool, launch: Launch) -> list[str]:
    """Returns what the user should know."""
    branch.clear_stale_locks()
    branch.require_unused(pool.folder)
    notices = [Checkout(branch.repo).settle()]
    if not branch.tip():
        notices.append(_restore_branch(ledger, branch, launch))
    tip = branch.tip()
    assert tip
    if move := ledger.state.move:
        ledger.apply(Synced(branch.repo.git.contains(tip, move.tip), {}))
    pool.recover()
    notices += pool.take_notices()
    refs = {task.id: branch.work_ref(task.id) for task in ledger.state.tasks}
    saved = {task_id: ref for task_id, ref in refs.items() if ref in branch.saved}
    notices.append(ledger.apply(BranchRead(tip, _landed(ledger.state, branch, tip), saved)))
    if not launch.goal:
        notices.append(_move_base(ledger, branch, launch.follows_up))
    return list(filter(None, notices))


def _landed(state: State, branch: Branch, tip: str) -> dict[str, str]:
    """Each task's commit. One that was merged before a sync lies below the base."""
    commits = branch.landed(state.base)
    for task in state.tasks:
        is_missing = task.id not in commits and not task.archived
        if is_missing and isinstance(task.state, Landed) and branch.repo.git.contains(tip, task.state.commit):
            commits[task.id] = task.state.commit
    return commits


def _restore_branch(ledger: Ledger, branch: Branch, launch: Launch) -> str | None:
    """The repository has been cloned again, or the user has deleted the branch: to tidy up, or to reject its work."""
    state = ledger.state
    repo = branch.repo
    published = session_branches(repo).get(state.session.id)
    tip = repo.git.resolve(state.tip) or published
    if published and tip and not branch.was_deleted():
        branch.point_at(tip)
        return None
    if tip and (tip == state.base or _merged_into(state, branch)):
        branch.point_at(tip)
        return None
    if launch.request and (start := _starting_point(state, branch)):
        ledger.apply(ResultRejected())
        _start_from(start, ledger, branch)
        return f"You have deleted {branch.name}, so this builds on {_name(start)}, without that work."
    if not tip:
        cause = f"This repository has neither {branch.name} nor its commits."
        raise conflict(cause, "Fetch the branch from where it is, or run `loki start --new`.")
    if launch.goal or launch.follows_up or _would_deliver(state, launch):
        raise branch_deleted(state)
    branch.point_at(tip)
    return f"{branch.name} had been deleted, and is back with what has landed. `loki start --new` begins without it."


def _would_deliver(state: State, launch: Launch) -> bool:
    return launch.options.delivers or state.delivery.is_requested


def _move_base(ledger: Ledger, branch: Branch, follows_up: bool) -> str | None:
    """Build on the user's branch once the result is merged, or while the base has not even passed its first try."""
    state = ledger.state
    unstarted = state.tip == state.base and any(check.gate == "untried" for check in state.checks.with_setup)
    if not (follows_up or unstarted):
        return None
    start = _merged_into(state, branch)
    if not start:
        latest = _starting_point(state, branch)
        if not latest or branch.repo.git.contains(state.tip, latest[0]):
            return None
        return f"This builds on {branch.name}, which is not merged, and so without your newer commits: see `loki sync`."
    has_landed = any(not task.archived for task in state.tasks.having(Landed))
    if start[0] == state.base and not has_landed:
        return None
    ledger.apply(ResultMerged())
    _start_from(start, ledger, branch)
    why = "The earlier result is merged" if has_landed else "Nothing has landed yet"
    return f"{why}, so this builds on {_name(start)}."


def _merged_into(state: State, branch: Branch) -> tuple[str, Target] | None:
    """The commit and the branch of the user's that have all of the session's work."""
    candidates = [_starting_point(state, branch)]
    if state.target.is_chosen and state.tip != state.base:
        candidates.append(_head(branch))
    for commit, target in filter(None, candidates):
        if state.tip == state.base or branch.is_merged(state.tip, state.base, commit):
            return commit, target
    return None


def _starting_point(state: State, branch: Branch) -> tuple[str, Target] | None:
    """Where the session would begin today."""
    target = state.target
    if not target.is_chosen:
        return _head(branch)
    commit = branch.repo.git.resolve(target.ref or state.base)
    return (commit, target) if commit else _head(branch)


def _head(branch: Branch) -> tuple[str, Target] | None:
    head = branch.repo.head()
    return (head, bases.checked_out(branch.repo)) if head else None


def _start_from(start: tuple[str, Target], ledger: Ledger, branch: Branch) -> None:
    commit, target = start
    ledger.apply(TargetSet(target))
    ledger.save()  # first: the branch will no longer show that the tasks have landed
    branch.point_at(commit)
    ledger.apply(BaseMoved(commit))


def _name(start: tuple[str, Target]) -> str:
    commit, target = start
    if not target.is_chosen:
        return f"HEAD ({commit[:7]})"
    return f"{bases.short(target.ref)} ({commit[:7]})" if target.ref else commit[:7]
