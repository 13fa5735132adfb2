"""Holds a commit to a session's checks, in a process of its own that has the fence and a guard."""

from contextlib import closing
from typing import Any

from loki.contract.errors import invalid
from loki.contract.replies import Verified, VerifyResponse
from loki.contract.requests import LocalOptions
from loki.contract.text import count, one_line, plain
from loki.core import queries
from loki.core.launch import Launch
from loki.operations.starting import replies_to
from loki.repository.repo import Repo
from loki.sessions.reading import branch_of, read
from loki.store.home import SessionFiles

_LONGEST_REF = 1000


def faults(files: SessionFiles, repo: Repo, commit: str, sandbox: bool | None = None) -> list[str] | None:
    """Describe each result that counts against the commit. None means that the session has nothing to run."""
    if not queries.has_anything_to_run(read(files)):
        return None
    found: list[str] = _try(files, repo, commit, sandbox, verifies=False)
    return found


def verify(files: SessionFiles, ref: str | None, sandbox: bool | None) -> VerifyResponse:
    state = read(files)
    branch = branch_of(state)
    commit = _commit_named(branch.repo, ref) if ref is not None else branch.tip() or state.tip
    results = [Verified.model_validate(each) for each in _try(files, branch.repo, commit, sandbox, verifies=True)]
    passed = bool(results) and all(each.passed for each in results)
    return VerifyResponse(
        session_id=files.id, commit=commit, passed=passed, results=results, message=_summary(results, commit)
    )


def _commit_named(repo: Repo, ref: str) -> str:
    is_a_name = ref == plain(ref) and not ref.startswith("-") and len(ref) <= _LONGEST_REF
    found = repo.git.run("rev-parse", "-q", "--verify", f"{ref}^{{commit}}") if is_a_name else None
    if not found or found.code:
        raise invalid(f"`{one_line(ref, 60)}` names no commit.", "Give a branch, a tag or a commit id.")
    return found.stdout.strip()


def _summary(results: list[Verified], commit: str) -> str:
    if not results:
        return "Nothing is verified, since the session has no checks and no stored proofs."
    parts = []
    for kind in ("check", "proof"):
        verdicts = [each.passed for each in results if each.kind == kind]
        parts.append(f"{sum(verdicts)} of {count(len(verdicts), kind)}" if verdicts else f"no {kind}s")
    return f"On {commit[:7]}, {' and '.join(parts)} passed."


def _try(files: SessionFiles, repo: Repo, commit: str, sandbox: bool | None, verifies: bool) -> Any:
    launch = Launch(
        root=repo.root,
        git_dir=repo.git_dir,
        session=files.folder,
        options=LocalOptions(),
        flags={} if sandbox is None else {"sandbox": {"enabled": sandbox}},
        trial=commit,
        verifies=verifies,
    )
    with closing(replies_to(launch)) as replies:
        return next(replies)
