"""What is done with sessions and their results from outside: list, diff, merge and clean."""

import os
from contextlib import closing, suppress
from pathlib import Path

from loki.contract.errors import LokiError, conflict
from loki.contract.replies import ActionResponse, CleanResponse, DiffResponse
from loki.contract.session import Session
from loki.contract.status import SessionStatus
from loki.contract.text import count, some
from loki.files import remove
from loki.operations import observe, remote
from loki.repository.branch import Branch
from loki.repository.repo import Repo
from loki.store.home import RepoSessions, SessionFiles
from loki.store.state import State
from loki.workspace import artifacts


def sessions(shelves: list[RepoSessions]) -> list[Session]:
    """One that cannot be read is left out here; `status` on it says why."""
    found = []
    for files in (files for shelf in shelves for files in shelf.sessions()):
        with suppress(LokiError):
            found.append(observe.read(files).session)
    return found if len(shelves) == 1 else sorted(found, key=lambda session: session.updated_at, reverse=True)


def branch_of(stored: State) -> Branch:
    root, git_dir = Path(stored.session.repository), Path(stored.git_dir)
    if not git_dir.is_dir():
        raise conflict(f"The session's repository, {root}, is gone.", "Move it back, or start a new session.")
    return Branch(Repo(root if root.is_dir() else git_dir, git_dir), stored.session.id)


def diff(files: SessionFiles) -> DiffResponse:
    branch, base, tip = _range(files)
    stat, changes = (_diff(branch, option, base, tip).decode(errors="replace") for option in ("--stat=100", "--patch"))
    return DiffResponse(session_id=files.id, base=base, tip=tip, stat=stat, patch=changes)


def patch(files: SessionFiles) -> bytes:
    branch, base, tip = _range(files)
    return _diff(branch, "--binary", base, tip)


def _range(files: SessionFiles) -> tuple[Branch, str, str]:
    stored = observe.read(files)
    branch = branch_of(stored)
    return branch, stored.session.base_commit, branch.tip() or stored.tip


def _diff(branch: Branch, *args: str) -> bytes:
    """Plumbing, so that none of the user's diff settings apply."""
    shown = branch.repo.git("diff-tree", "-r", "--find-renames", *args, "--")
    return os.fsencode(shown) + b"\n" * bool(shown)


def merge(files: SessionFiles, repo: Repo) -> ActionResponse:
    stored = observe.read(files)
    session = stored.session
    if not session.status.ended:
        raise conflict(f"Session {session.id} is still {session.status}.", "Run `loki wait` or `loki stop` first.")
    if repo.git_dir != Path(stored.git_dir):
        raise conflict(f"Session {session.id} belongs to {session.repository}.", "Run `loki merge` there.")
    incoming = repo.incoming(session.branch)
    if not repo.merge(session.branch):
        why = f"your checkout has all of {session.branch}" if session.completed_tasks else "no task has landed"
        message = f"Nothing to merge: {why}."
    else:
        message = f"Merged {session.branch} into {repo.branch() or 'HEAD'}."
        message += " It changes loki.toml, which says what later runs check and deploy." * ("loki.toml" in incoming)
        if stored.setup and any(artifacts.affects_setup(path, stored.setup.command) for path in incoming):
            message += f" The dependencies have changed: run `{stored.setup.command}`."
        if session.status is not SessionStatus.COMPLETED:
            message += f" The session is {session.status}, so the result is not proved whole: see `loki report`."
    return ActionResponse(session_id=session.id, status=session.status, message=message)


def clean(all_files: list[SessionFiles], named: bool) -> CleanResponse:
    cleaned, kept, problems = [], [], []
    for files in all_files:
        try:
            with remote.taken_over(files) as ledger:
                if not ledger:
                    raise conflict("The session is running.", "Run `loki stop` first.")
                had_files = files.worktrees.exists() or files.logs.exists()
                kept += clear(files, ledger.state)
                cleaned += [files.id] * (had_files and not files.worktrees.exists())
        except LokiError as error:
            if named:
                raise
            problems.append(f"Session {files.id} was left alone: {error.cause}")
    done = f"Removed the worktrees and logs of {count(len(cleaned), 'session')}." if cleaned else "Removed nothing."
    message = " ".join([done, *[f"Unmerged work stays in {some(kept)}."] * bool(kept), *problems])
    return CleanResponse(cleaned=cleaned, kept=kept, message=message)


def clear(files: SessionFiles, stored: State) -> list[str]:
    """Returns the branch and refs that hold unmerged work. Without a repository, the worktrees are all there is."""
    from loki.workspace.pool import Pool

    remove(files.logs)
    if not Path(stored.git_dir).is_dir():
        return [str(files.worktrees)] if files.worktrees.exists() else []
    branch = branch_of(stored)
    branch.clear_stale_locks()
    with closing(branch):
        Pool(files.worktrees, branch).discard_all()
    branch.load_saved()
    tip, head = branch.tip(), branch.repo.head()
    unmerged = tip and not (head and branch.repo.git.contains(head, tip))
    return [branch.name] * bool(unmerged) + list(branch.saved)
