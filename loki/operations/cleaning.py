"""`loki clean`: removes the worktrees and logs of ended sessions. Unmerged work stays in git."""

from pathlib import Path

from loki.contract.errors import LokiError, conflict
from loki.contract.replies import CleanResponse
from loki.contract.text import count, some
from loki.core.state import State
from loki.files import remove
from loki.repository.branch import holds_hand_edits
from loki.sessions.reading import branch_of
from loki.sessions.writing import taken_over
from loki.store import visits
from loki.store.home import SessionFiles
from loki.workspace import after_crash
from loki.workspace.pool import DEPLOYMENT, Pool


def clean(sessions: list[SessionFiles], named: bool) -> CleanResponse:
    """A session that cannot be cleaned is an error only if the user has named it."""
    cleaned = []
    kept = []
    deployments: list[str] = []
    problems: list[str] = []
    for files in sessions:
        had_files = _has_worktrees(files) or files.logs.exists()
        try:
            kept += _clean_one(files, problems)
        except LokiError as error:
            if named:
                raise
            problems.append(f"Session {files.id} was left alone: {error.cause}")
            continue
        deployments += map(str, sorted(files.worktrees.glob(f"{DEPLOYMENT}*")))
        if had_files and not _has_worktrees(files):
            cleaned.append(files.id)
    sentences = [
        f"Removed the worktrees and logs of {count(len(cleaned), 'session')}." if cleaned else "Removed nothing."
    ]
    if unmerged := [ref for ref in kept if not holds_hand_edits(ref)]:
        sentences.append(f"Unmerged work stays in {some(unmerged)}.")
    if copies := [ref for ref in kept if holds_hand_edits(ref)]:
        sentences.append(f"A copy of what you edited by hand stays in {some(copies)}.")
    if deployments:
        sentences.append(f"A deployed server or its data may be in {some(deployments)}: delete that yourself.")
    return CleanResponse(cleaned=cleaned, kept=kept, message=" ".join([*sentences, *problems]))


def clear(files: SessionFiles, state: State) -> list[str]:
    """Returns where unmerged work stays. Without a repository, the worktrees are all that is left of it."""
    remove(files.logs)
    kept = _clear_worktrees(files, state) if Path(state.session.git_dir).is_dir() else []
    if _has_worktrees(files):
        kept.append(str(files.worktrees))
    return kept


def _has_worktrees(files: SessionFiles) -> bool:
    return any(not folder.name.startswith(DEPLOYMENT) for folder in files.worktrees.glob("*"))


def _clean_one(files: SessionFiles, problems: list[str]) -> list[str]:
    """Returns where unmerged work stays, and adds to `problems` how `teardown` has failed."""
    with taken_over(files) as ledger:
        if not ledger:
            raise conflict("The session is running.", "Run `loki stop` first.")
        visits.require_none(files, of_copies_too=True)
        state = ledger.state
        if Path(state.session.git_dir).is_dir():
            branch = branch_of(state)
            for folder in (*visits.copy_folders(files), files.worktrees):
                problems += after_crash.tear_down(files.id, branch.repo, dict(state.run.given), Pool(folder, branch))
        return clear(files, state)


def _clear_worktrees(files: SessionFiles, state: State) -> list[str]:
    """Returns the branch and the refs that hold unmerged work."""
    branch = branch_of(state)
    branch.clear_stale_locks()
    for folder in (*visits.copy_folders(files), files.worktrees):
        Pool(folder, branch).discard_all()
    branch.load_saved()
    tip = branch.tip()
    head = branch.repo.head()
    if tip and not (head and branch.repo.git.contains(head, tip)):
        return [branch.name, *branch.saved]
    return list(branch.saved)
