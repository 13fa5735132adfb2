"""Sessions are filed by the path of their repository. When that moves, they follow it."""

from contextlib import suppress
from pathlib import Path

from loki.contract.errors import LokiError
from loki.core.commands.session import Relocated
from loki.core.state import SessionRecord
from loki.repository.branch import Branch
from loki.repository.repo import Repo
from loki.sessions.writing import taken_over
from loki.store.home import RepoSessions, SessionFiles, private
from loki.store.state_file import load
from loki.workspace.pool import Pool


def adopt(repo: Repo, candidates: list[SessionFiles], branches: dict[str, str]) -> None:
    """Take over each of these sessions whose own repository is gone. `branches` has the commit of each."""
    for files in candidates:
        with suppress(LokiError):  # one that cannot be read says so when it is named
            git_dir = Path(load(files.state).session.git_dir)
            if git_dir == repo.git_dir or not git_dir.is_dir():
                _move(files, repo, branches[files.id])


def _move(files: SessionFiles, repo: Repo, tip: str) -> None:
    """Each step can be repeated, so a move that is cut short is finished by the next command."""
    branch = Branch(repo, files.id)
    with taken_over(files) as ledger:
        if not ledger:
            return
        if not branch.tip() and not branch.was_deleted():
            branch.point_at(tip)
        Pool(files.worktrees, branch).discard_all()  # they are tied to the old place; their work goes to refs
        ledger.apply(Relocated(str(repo.root), str(repo.git_dir), _moved_spec(ledger.state.session, repo)))
    here = RepoSessions.of(repo.git_dir)
    files.folder.rename(private(here.folder) / files.id)
    here.make_latest(files)


def _moved_spec(session: SessionRecord, repo: Repo) -> str | None:
    if session.prd_path and Path(session.prd_path).is_relative_to(session.repository):
        return str(repo.root / Path(session.prd_path).relative_to(session.repository))
    return session.prd_path
