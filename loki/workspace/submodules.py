"""Agents and checks can read the submodules that the user has checked out. A change there cannot land."""

from pathlib import Path

from loki.files import remove
from loki.repository.git import Git
from loki.workspace.untracked import EXCLUDES


def _listed(git: Git, root: Path) -> dict[str, str]:
    if not (root / ".gitmodules").exists():
        return {}
    entries = (entry.split("\t", 1) for entry in git.paths("ls-files", "-z", "--stage"))
    return {path: info.split()[1] for info, path in entries if info.startswith("160000 ")}


def check_out(git: Git, root: Path, checkout: Path) -> None:
    """Clone from the user's own copy, which needs no network and changes nothing in their repository."""
    for path, commit in _listed(git, root).items():
        source, target = checkout / path, root / path
        if target.is_dir() and not (target / ".git").exists():
            for stray in target.iterdir():
                remove(stray)
        if not (source / ".git").exists() or not Git(source).resolve(commit):
            continue
        if not (target / ".git").exists():
            Git(root)("clone", "-q", "--shared", "--no-checkout", "--", str(source), str(target))
        inner = Git(target)
        inner("checkout", "-q", "--force", "--detach", commit, "--")
        inner("clean", "-qfd")
        check_out(inner, target, source)


def edited(git: Git, root: Path) -> list[str]:
    """The submodules in which anything has been changed, added or committed."""
    return [path for path, commit in _listed(git, root).items() if _differs(root / path, commit)]


def _differs(folder: Path, commit: str) -> bool:
    if not (folder / ".git").exists():
        return folder.is_dir() and any(folder.iterdir())
    inner = Git(folder)
    return inner.resolve("HEAD") != commit or bool(
        inner("ls-files", "-o", *EXCLUDES) or inner("diff", "--name-only", "HEAD")
    )
