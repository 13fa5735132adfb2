"""Agents and checks can read the submodules that the user has checked out. A change there cannot land."""

from pathlib import Path

from loki.workspace.git import Git


def _listed(git: Git, root: Path) -> dict[str, str]:
    if not (root / ".gitmodules").exists():
        return {}
    entries = (entry.split("\t", 1) for entry in git.paths("ls-files", "-z", "--stage"))
    return {path: info.split()[1] for info, path in entries if info.startswith("160000 ")}


def check_out(git: Git, root: Path, checkout: Path) -> None:
    """Clone from the user's own copy, which needs no network and changes nothing in their repository."""
    for path, commit in _listed(git, root).items():
        source, target = checkout / path, root / path
        if not (source / ".git").exists() or not Git(source).resolve(commit):
            continue
        if not (target / ".git").exists():
            Git(root)("clone", "-q", "--shared", "--no-checkout", "--", str(source), str(target))
        inner = Git(target)
        inner("checkout", "-q", "--force", "--detach", commit, "--")
        inner("clean", "-qfd")
        check_out(inner, target, source)


def edited(git: Git, root: Path) -> list[str]:
    """The submodules whose tracked files have been changed."""
    present = [path for path in _listed(git, root) if (root / path / ".git").exists()]
    return [path for path in present if Git(root / path)("status", "--porcelain", "--untracked-files=no")]
