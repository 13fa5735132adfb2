"""`loki merge`: brings the session's work, and nothing else, into the checkout, once exactly that tree has passed."""

from pathlib import Path

from loki.contract.errors import conflict
from loki.contract.replies import ActionResponse
from loki.contract.status import SessionStatus
from loki.contract.text import clip, command_line, some
from loki.core import queries
from loki.core.state import State
from loki.core.task import Landed
from loki.operations import trial
from loki.repository import bases
from loki.repository.branch import Branch
from loki.repository.checkout import Checkout
from loki.repository.joining import Join
from loki.repository.repo import Repo
from loki.sessions.finding import session_branches
from loki.sessions.reading import branch_deleted, branch_of, read
from loki.store import lock
from loki.store.failures import as_user_error
from loki.store.home import RepoSessions, SessionFiles
from loki.workspace import artifacts


def merge(files: SessionFiles, repo: Repo, sandbox: bool | None) -> ActionResponse:
    """Any clone that has the session's branch, its own or a remote's, can merge it, unless the user has rejected it."""
    state = read(files)
    session = state.session
    if not state.status.ended:
        raise conflict(f"Session {session.id} is still {state.status}.", "Run `loki wait` or `loki stop` first.")
    tip = session_branches(repo).get(session.id) if repo.git_dir.is_dir() else None
    if not tip and repo.git_dir != Path(session.git_dir):
        raise conflict(f"Session {session.id} belongs to {session.repository}.", "Run `loki merge` there.")
    if not tip or _is_rejected(state, repo):
        raise branch_deleted(state)
    try:
        with lock.turn(RepoSessions.of(repo.git_dir).merge_lock):
            sentences = _Merge(files, state, repo, tip, sandbox).carry_out()
    except OSError as error:
        raise as_user_error(error) from error
    return ActionResponse(session_id=session.id, status=state.status, message=" ".join(filter(None, sentences)))


def _is_rejected(state: State, repo: Repo) -> bool:
    """Whether the branch has been deleted, here or in the session's own repository."""
    branches = [Branch(repo, state.session.id)]
    if Path(state.session.git_dir).is_dir():
        branches.append(branch_of(state))
    return any(branch.was_deleted() for branch in branches)


def _has_passed_all(state: State) -> bool:
    """Whether the tip has passed all that a trial would run. A landing runs no proofs."""
    is_tested = state.tip == state.testing.commit
    if queries.unmerged_proofs(state):
        return is_tested and state.testing.reviewed
    return is_tested or any(isinstance(task.state, Landed) and task.state.commit == state.tip for task in state.tasks)


class _Merge:
    def __init__(self, files: SessionFiles, state: State, repo: Repo, tip: str, sandbox: bool | None) -> None:
        self._files = files
        self._state = state
        self._repo = repo
        self._tip = tip
        self._sandbox = sandbox
        self._checkout = Checkout(repo)
        self._branch = Branch(repo, state.session.id)
        self._branch.signs = repo.wants_signatures()
        self._into = repo.branch() or "HEAD"

    def carry_out(self) -> list[str | None]:
        """Return what to tell the user."""
        settled = self._checkout.settle()
        head = self._repo.head()
        if not head:
            raise conflict("There is no commit to merge into.", "See `git branch`.")
        commit = self._joined(head)
        if not commit:
            return [settled, self._nothing_to_merge()]
        self._checkout.require_no_overlap(head, commit)
        was_checked = self._check(commit)
        if (self._repo.branch() or "HEAD") != self._into or not self._checkout.fast_forward(head, commit):
            raise conflict("Your checkout moved while the checks ran; nothing was merged.", "Run `loki merge` again.")
        incoming = [change.path for change in self._checkout.changes(head, commit)]
        checked = "The checks pass on the merged tree." if was_checked else None
        return [settled, f"Merged {self._branch.name} into {self._into}.", checked, *self._caveats(incoming)]

    def _joined(self, head: str) -> str | None:
        """Return the commit that the checkout is to move to, unless it has the work already."""
        branch = self._branch
        base = self._state.base
        if branch.is_merged(self._tip, base, head) and not self._repo.git.contains(self._tip, head):
            return None
        joined = Join(branch, base, head).of(self._tip)
        if joined.conflicts:
            raise conflict(
                f"{branch.name} conflicts with {self._into} in {some(joined.conflicts)}; nothing was changed.",
                f"Run `{self._sync_command()}`, which has an agent resolve that, and then `loki merge`.",
            )
        if branch.could_not_sign:
            cause = "The merge could not be signed: signing failed, or wanted a passphrase."
            raise conflict(cause, "Unlock your key, then run `loki merge` again.")
        return None if joined.commit == head else joined.commit

    def _check(self, commit: str) -> bool:
        """Refuse a red tree. Return False if there is nothing to run, or if the session has checked this very tree."""
        git = self._repo.git
        known = git.resolve(self._state.tip) if _has_passed_all(self._state) else None
        if known and git.tree_of(known) == git.tree_of(commit):
            return False
        faults = trial.faults(self._files, self._repo, commit, self._sandbox)
        if faults:
            raise conflict(
                f"Nothing was merged. On {self._into} with {self._branch.name} merged in, {clip(faults[0], 1500)}",
                f"Run `{self._sync_command()}`, which has an agent repair that, and then `loki merge`.",
            )
        return faults is not None

    def _sync_command(self) -> str:
        words = ["loki", "sync"]
        if RepoSessions.of(self._repo.git_dir).sessions()[:1] != [self._files]:
            words += ["-s", self._files.id]
        if bases.short(self._state.target.ref or "") != self._into:
            words += ["--base", self._into]
        return command_line(*words)

    def _nothing_to_merge(self) -> str:
        if self._state.tasks.having(Landed):
            return f"Nothing to merge: your checkout has all of {self._branch.name}."
        return "Nothing to merge: no task has landed."

    def _caveats(self, incoming: list[str]) -> list[str]:
        state = self._state
        found = []
        if "loki.toml" in incoming:
            found.append("It changes loki.toml, which says what later runs check and deploy.")
        setup = state.checks.setup
        if setup and any(artifacts.affects_setup(path, setup.command) for path in incoming):
            found.append(f"The dependencies have changed: run `{setup.command}`.")
        if state.status is not SessionStatus.COMPLETED:
            found.append(f"The session is {state.status}, so the result is not proved whole: see `loki report`.")
        return found
