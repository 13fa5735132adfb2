"""Holds a commit to a session's checks, in a process of its own that has the fence and a guard."""

from contextlib import closing

from loki.contract.requests import LocalOptions
from loki.core import queries
from loki.core.launch import Launch
from loki.operations.starting import replies_to
from loki.repository.repo import Repo
from loki.sessions.reading import read
from loki.store.home import SessionFiles


def faults(files: SessionFiles, repo: Repo, commit: str, sandbox: bool | None = None) -> list[str] | None:
    """Describe each result that counts against the commit. None means that the session has nothing to run."""
    if not queries.has_anything_to_run(read(files)):
        return None
    flags = {} if sandbox is None else {"sandbox": {"enabled": sandbox}}
    launch = Launch(
        root=repo.root, git_dir=repo.git_dir, session=files.folder, options=LocalOptions(), flags=flags, trial=commit
    )
    with closing(replies_to(launch)) as replies:
        found: list[str] = next(replies)
    return found
