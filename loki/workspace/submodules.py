"""Agents and checks can read the submodules that the user has checked out. A change there cannot land."""

from pathlib import Path

from loki.files import remove
from loki.repository import pushes
from loki.repository.git import Git, GitError
from loki.repository.repo import Repo
from loki.workspace.untracked import EXCLUDES

_SUBMODULE_MODE = "160000"


def check_out(git: Git, root: Path, checkout: Path) -> None:
    """Clone from the user's own copy, which needs no network and changes nothing in their repository."""
    for path, commit in _listed(git, root).items():
        source = checkout / path
        target = root / path
        if target.is_dir() and not _is_cloned(target):
            for stray in target.iterdir():
                remove(stray)
        if not _can_provide(source, commit):
            continue
        if not _is_cloned(target):
            no_push = f"--config=remote.origin.pushurl={pushes.NOWHERE}"
            Git(root)("clone", "-q", "--shared", "--no-checkout", no_push, "--", str(source), str(target))
        inner = Git(target)
        inner("checkout", "-q", "--force", "--detach", commit, "--")
        inner("clean", "-qfd")
        check_out(inner, target, source)


def available(repo: Repo, commit: str) -> dict[str, str]:
    """Return the commit of each of `commit`'s submodules that the user's checkout can provide, by its path."""
    if not repo.git.has_path(commit, ".gitmodules"):
        return {}
    found = {}
    for entry in repo.git.paths("ls-tree", "-r", "-z", commit):
        facts, _, path = entry.partition("\t")
        mode, _type, inner = facts.split()
        if mode == _SUBMODULE_MODE and _can_provide(repo.root / path, inner):
            found[path] = inner
    return found


def edited(git: Git, root: Path) -> list[str]:
    """Return the submodules in which anything has been changed, added or committed."""
    return [path for path, commit in _listed(git, root).items() if _differs(root / path, commit)]


def _listed(git: Git, root: Path) -> dict[str, str]:
    """Return the commit of each submodule, by its path."""
    if not (root / ".gitmodules").exists():
        return {}
    commits = {}
    for entry in git.paths("ls-files", "-z", "--stage"):
        facts, _, path = entry.partition("\t")
        mode, commit, _stage = facts.split()
        if mode == _SUBMODULE_MODE:
            commits[path] = commit
    return commits


def _can_provide(folder: Path, commit: str) -> bool:
    return _is_cloned(folder) and Git(folder).resolve(commit) is not None


def _is_cloned(folder: Path) -> bool:
    """Tell whether git finds a repository in this very folder. Its `.git` file may point at one that is gone."""
    link = folder / ".git"
    if link.is_file():
        return Git(folder).run("rev-parse", "--resolve-git-dir", str(link)).code == 0
    return link.exists()


def _differs(folder: Path, commit: str) -> bool:
    if not (folder / ".git").exists():
        return folder.is_dir() and any(folder.iterdir())
    inner = Git(folder)
    try:
        if inner.resolve("HEAD") != commit:
            return True
        return bool(inner("ls-files", "--others", *EXCLUDES) or inner("diff", "--name-only", "HEAD"))
    except GitError:  # its repository has been damaged
        return True
