"""What is done with a session's result from outside: its report and its diff."""

from contextlib import suppress

from loki.contract.base import now
from loki.contract.errors import LokiError
from loki.contract.replies import DiffResponse
from loki.contract.report import Report
from loki.contract.status import SessionStatus
from loki.core import report as account
from loki.core.task import Landed
from loki.repository.changes import Changes
from loki.sessions.reading import branch_of, is_in_checkout, read
from loki.store.home import SessionFiles


def report(files: SessionFiles) -> Report:
    state = read(files)
    is_merged = False
    if state.status is SessionStatus.COMPLETED:
        with suppress(LokiError):  # the repository, or the session's commits, may be gone
            is_merged = is_in_checkout(state)
    return account.build(state, now(), is_merged)


def diff(files: SessionFiles, task_id: str | None, stat_only: bool) -> DiffResponse:
    found = changes(files, task_id)
    patch = "" if stat_only else found.text()
    return DiffResponse(session_id=files.id, base=found.base, tip=found.tip, stat=found.stat(), patch=patch)


def changes(files: SessionFiles, task_id: str | None) -> Changes:
    """Find what the session's branch changes, or what one task does: its commit, or else the work that it has saved."""
    state = read(files)
    branch = branch_of(state)
    git = branch.repo.git
    if task_id is None:
        return Changes(git.cwd, state.base, branch.tip() or state.tip)
    task = state.find_task(task_id)
    commit = task.state.commit if isinstance(task.state, Landed) else git.resolve(branch.work_ref(task.id))
    if not commit:
        return Changes(git.cwd, state.tip, state.tip)
    return Changes(git.cwd, git("rev-parse", f"{commit}^"), commit)
