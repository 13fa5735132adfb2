"""What is done with a session's result from outside: its report, its diff and its merge."""

from pathlib import Path

from loki.contract.base import now
from loki.contract.errors import conflict
from loki.contract.replies import ActionResponse, DiffResponse
from loki.contract.report import Report
from loki.contract.status import SessionStatus
from loki.core import report as account
from loki.core.state import State
from loki.core.task import Landed
from loki.repository.changes import Changes
from loki.repository.git import Git
from loki.repository.repo import Repo
from loki.sessions.finding import session_branches
from loki.sessions.reading import branch_of, read
from loki.store.home import SessionFiles
from loki.workspace import artifacts


def report(files: SessionFiles) -> Report:
    state = read(files)
    root = Path(state.session.repository)
    is_merged = state.status is SessionStatus.COMPLETED and root.is_dir() and Git(root).contains("HEAD", state.tip)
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


def merge(files: SessionFiles, repo: Repo) -> ActionResponse:
    """Any clone that has the session's branch, its own or a remote's, can merge it."""
    state = read(files)
    session = state.session
    if not state.status.ended:
        raise conflict(f"Session {session.id} is still {state.status}.", "Run `loki wait` or `loki stop` first.")
    tip = session_branches(repo).get(session.id) if repo.git_dir.is_dir() else None
    if not tip and repo.git_dir != Path(session.git_dir):
        raise conflict(f"Session {session.id} belongs to {session.repository}.", "Run `loki merge` there.")
    incoming = repo.incoming(tip or session.branch)
    if repo.merge(session.branch, tip):
        message = " ".join([f"Merged {session.branch} into {repo.branch() or 'HEAD'}.", *_caveats(state, incoming)])
    elif state.tasks.having(Landed):
        message = f"Nothing to merge: your checkout has all of {session.branch}."
    else:
        message = "Nothing to merge: no task has landed."
    return ActionResponse(session_id=session.id, status=state.status, message=message)


def _caveats(state: State, incoming: list[str]) -> list[str]:
    found = []
    if "loki.toml" in incoming:
        found.append("It changes loki.toml, which says what later runs check and deploy.")
    setup = state.checks.setup
    if setup and any(artifacts.affects_setup(path, setup.command) for path in incoming):
        found.append(f"The dependencies have changed: run `{setup.command}`.")
    if state.status is not SessionStatus.COMPLETED:
        found.append(f"The session is {state.status}, so the result is not proved whole: see `loki report`.")
    return found
