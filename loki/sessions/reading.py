"""Reads a session from outside. Nothing here writes, and nothing here needs a supervisor."""

from pathlib import Path

from loki.contract.errors import LokiError, conflict
from loki.core.state import State
from loki.repository.branch import Branch
from loki.repository.repo import Repo
from loki.store import lock, state_file
from loki.store.home import SessionFiles


def read(files: SessionFiles) -> State:
    """The state as it truly is: a session whose lock nobody holds does not run."""
    was_alive = lock.is_held(files.lock)
    state = state_file.load(files.state)
    if was_alive or state.status.ended or lock.is_held(files.lock):
        return state
    # Imported here, since the rules take a while to load and `status` seldom needs them.
    from loki.core.commands.session import RunDied
    from loki.store.ledger import imagine

    return imagine(state, [RunDied(lock.last_word(files.lock))])[0]


def repo_of(state: State) -> Repo:
    root = Path(state.session.repository)
    git_dir = Path(state.session.git_dir)
    if not git_dir.is_dir():
        raise conflict(
            f"The session's repository, {root}, is gone.",
            "If it has moved, run this command in its new place. Otherwise start a new session.",
        )
    return Repo(root if root.is_dir() else git_dir, git_dir)


def branch_of(state: State) -> Branch:
    return Branch(repo_of(state), state.session.id)


def is_in_checkout(state: State) -> bool:
    """Whether the commit that the user has checked out has all of the session's work."""
    branch = branch_of(state)
    head = branch.repo.head()
    return bool(head and branch.is_merged(state.tip, state.base, head))


def branch_deleted(state: State) -> LokiError:
    """To delete a session's branch is to reject its work."""
    branch = state.session.branch
    return conflict(
        f"{branch} has been deleted, so its work is not delivered.",
        f"`git branch {branch} {state.tip[:12]}` brings it back, and `loki prompt` goes on without it.",
    )
