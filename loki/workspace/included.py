"""What worktrees need and git does not bring: all that `.worktreeinclude` names, and a generated version module."""

import glob
import re
import shutil
from pathlib import Path

from loki.files import remove
from loki.repository.git import Git, nul_separated
from loki.spec.detect.folder import Folder
from loki.spec.detect.python import LOCKS
from loki.workspace import artifacts

FILE = ".worktreeinclude"
_BESIDE = re.compile(r"\.\./(?!\.\.?/?$)([^/]+)/?")
_VERSION_MODULE = re.compile(r"""\b(?:version[-_]file|write_to)["']? *[=:] *["'](\w[\w/-]*\.py)["']""")


def lines(checkout: Path) -> list[str]:
    file = checkout / FILE
    if not file.is_file():
        return []
    return [line.strip() for line in file.read_text("utf-8-sig", errors="replace").splitlines()]


def patterns(checkout: Path) -> list[str]:
    """Return patterns as for `copy`."""
    return [*_named(checkout), *_version_modules(checkout)]


def _version_modules(checkout: Path) -> list[str]:
    """setuptools-scm and its like write these during an install. Without a lock file a worktree has no install."""
    project = Folder(checkout)
    if project.has(*LOCKS):
        return []
    return _VERSION_MODULE.findall(project.text("pyproject.toml") + project.text("setup.py"))


def _named(checkout: Path) -> list[str]:
    """Return a pattern for each file or whole folder that both `.worktreeinclude` and the ignore rules match."""
    if not lines(checkout):
        return []
    git = Git(checkout, env={"GIT_LITERAL_PATHSPECS": "0"})  # `check-ignore` refuses that option
    folders = tuple(path for path in _matches(git, "--directory") if path.endswith("/"))
    files = [path for path in _matches(git) if not path.startswith(folders)]
    return [glob.escape(path) for path in (*folders, *files)]


def neighbours(checkout: Path) -> list[Path]:
    """Return the folders beside the checkout that are named as `../NAME`."""
    named = [checkout.parent / match[1] for match in map(_BESIDE.fullmatch, lines(checkout)) if match]
    return [folder for folder in named if folder.is_dir()]


def copy_neighbours(checkout: Path, worktree: Path) -> None:
    """Put a copy of each beside the worktree, unless one is there."""
    for source in neighbours(checkout):
        target = worktree.parent / source.name
        if not target.exists():
            unfinished = worktree.parent.with_name("neighbour")
            remove(unfinished)
            shutil.copytree(source, unfinished, symlinks=True, ignore=shutil.ignore_patterns(".git"))
            unfinished.rename(target)


def _matches(git: Git, *options: str) -> list[str]:
    listed = git.run("ls-files", "-z", "--others", "--ignored", f"--exclude-from={FILE}", *options).stdout.split("\0")
    wanted = [path for path in listed if path and not _is_installed(path)]
    ignored = git.run("check-ignore", "-z", "--stdin", stdin=nul_separated(wanted)).stdout.split("\0")
    return [path for path in ignored if path]


def _is_installed(path: str) -> bool:
    """`setup` installs dependencies, and a package may hold a file of any name."""
    return any(artifacts.named(folder, artifacts.INSTALLED) for folder in path.split("/")[:-1])
