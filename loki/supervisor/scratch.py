"""Records for a process that runs commands for a session without being its supervisor."""

from dataclasses import replace

from loki.repository.repo import Repo
from loki.sessions.reading import read
from loki.store.home import SessionFiles, private
from loki.store.ledger import Ledger
from loki.supervisor.startup.bootstrap import Process


def scratch_ledger(files: SessionFiles, repo: Repo, process: Process) -> Ledger:
    """A copy of the session's records, in the process's temp folder, which its guard removes."""
    state = read(files)
    session = replace(state.session, repository=str(repo.root), git_dir=str(repo.git_dir))
    scratch = SessionFiles(private(process.temp / files.id))
    return Ledger(scratch, replace(state, session=session, entries_seen=0, notes=()))  # it has no conversation
