"""What a session builds on, and which branch it keeps up with. Every call here blocks."""

from loki.contract.errors import invalid
from loki.contract.text import count, one_line
from loki.core.state import Target
from loki.repository.repo import Repo

_BRANCHES = ("refs/heads/", "refs/remotes/")


def choose(repo: Repo, given: str) -> tuple[str, Target]:
    """Return the commit that `--base` names, and the branch if it names one."""
    is_a_name = repo.git_dir.exists() and not given.startswith("-")
    found = repo.git.run("rev-parse", "-q", "--verify", f"{given}^{{commit}}") if is_a_name else None
    if not found or found.code:
        cause = f"`--base {one_line(given, 80)}` names no commit of this repository."
        raise invalid(cause, "Give a branch, a tag or a commit. `git fetch` brings those of a remote.")
    ref = repo.git.run("rev-parse", "--symbolic-full-name", given).stdout.strip()
    return found.stdout.strip(), Target(ref if ref.startswith(_BRANCHES) else None, is_chosen=True)


def checked_out(repo: Repo) -> Target:
    return Target(repo.git("symbolic-ref", "-q", "HEAD", ok=(0, 1)) or None)


def short(ref: str) -> str:
    """Return a branch's name as people write it."""
    for prefix in _BRANCHES:
        if ref.startswith(prefix):
            return ref.removeprefix(prefix)
    return ref


def behind_upstream(repo: Repo, target: Target) -> list[str]:
    """Return a notice if the branch lacks commits that have been fetched from its upstream."""
    if not target.ref:
        return []
    upstream = repo.git("for-each-ref", "--format=%(upstream)", target.ref)
    counted = repo.git.run("rev-list", "--count", f"{target.ref}..{upstream}", "--") if upstream else None
    if not counted or counted.code or not int(counted.stdout):
        return []
    lag = f"{short(target.ref)} is {count(int(counted.stdout), 'commit')} behind {short(upstream)}"
    return [f"{lag}, and this builds without them. `git pull` first, or `--base {short(upstream)}`, has them."]
