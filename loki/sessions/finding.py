"""Which sessions belong to a repository."""

from loki.repository.repo import Repo
from loki.store.home import RepoSessions, all_sessions


def sessions_of(repo: Repo) -> RepoSessions:
    """A repository that has none may have been moved or cloned again. Its branches then show which are its own."""
    here = RepoSessions.of(repo.git_dir)
    if here.sessions() or not repo.git_dir.is_dir():
        return here
    branches = session_branches(repo)
    candidates = [files for files in reversed(all_sessions()) if files.id in branches] if branches else []
    if candidates:
        from loki.sessions.relocation import adopt  # it loads much, and few commands ever need it

        adopt(repo, candidates, branches)
    return here


def session_branches(repo: Repo) -> dict[str, str]:
    """The commit of each session's branch, by the session's id. A local branch goes before a remote's."""
    listed = repo.git("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads/loki/", "refs/remotes/*/loki/*")
    branches: dict[str, str] = {}
    for line in listed.splitlines():
        ref, commit = line.split()
        branches.setdefault(ref.rpartition("/")[2], commit)
    return branches
