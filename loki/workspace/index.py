"""Loki's own index for a folder of files. It turns commits into files and files into trees.

It works on the user's git folder, so their filters (Git LFS, git-crypt) and lazy fetches work as in their checkout,
and nothing that an agent does with git matters.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loki.contract.text import one_line
from loki.files import open_up
from loki.repository.config import Setting, quoted
from loki.repository.git import Git, GitError, nul_separated

_SETTINGS = [
    ("checkout.workers", "0"),
    ("core.checkstat", "default"),
    ("core.ignorestat", "false"),
    ("core.safecrlf", "false"),
    ("core.sparsecheckout", "false"),
    ("core.splitindex", "false"),
    ("core.symlinks", "true"),
    ("core.trustctime", "true"),
    ("core.untrackedcache", "false"),
    ("index.sparse", "false"),
]
# Only the repository's `.gitattributes` may convert a file, so that the same work gives the same commit for everyone.
_NO_PERSONAL_CONVERSIONS = [("core.autocrlf", "false"), ("core.eol", "lf"), ("core.attributesfile", os.devnull)]
_MOST_FAILURES = 60


def file_settings(sample: Path, personal_conversions: bool = False) -> list[Setting]:
    """Return how git is to read files. `sample` shows what the file system can do, which the user's may not.

    It is a file that is not executable, with small letters in its name.
    """
    keeps_modes = not sample.stat().st_mode & 0o100
    ignores_case = sample.with_name(sample.name.upper()).exists()
    settings = [*_SETTINGS, ("core.filemode", str(keeps_modes)), ("core.ignorecase", str(ignores_case))]
    if personal_conversions:
        return settings
    return [*settings, *_NO_PERSONAL_CONVERSIONS]


@dataclass
class Refusal:
    """The files that git would not store as they are, and what it said of the first."""

    paths: list[str] = field(default_factory=list)
    reason: str = ""

    def add(self, paths: Sequence[str], reason: str) -> None:
        self.paths += paths
        self.reason = self.reason or one_line(reason, 300)


class Index:
    def __init__(self, file: Path, root: Path, git_dir: Path, settings: list[Setting]) -> None:
        self.file = file
        self._root = root
        self._config = [f"{name}={value}" for name, value in settings]
        self._env = {
            "GIT_DIR": str(git_dir),
            "GIT_WORK_TREE": str(root),
            "GIT_INDEX_FILE": str(file),
            "GIT_ATTR_NOSYSTEM": "1",
        }
        self.git = self.new_git()
        """HEAD means the user's HEAD to this git, so its callers name commits."""

    def new_git(self, *config: str, index: Path | None = None) -> Git:
        env = {**self._env, "GIT_INDEX_FILE": str(index or self.file)}
        return Git(self._root, *self._config, *config, env=env)

    def lenient_git(self, index: Path | None = None) -> Git:
        """Return a git that takes a file as it is where its filter fails."""
        required = self.git.run("config", "--name-only", "--get-regexp", r"^filter\..*\.required$").stdout
        not_required = [f"{name}=false" for name in required.splitlines()]
        return self.new_git(*not_required, index=index)

    def clear_lock(self) -> None:
        """Remove the lock that a killed git has left. The caller knows that none is running."""
        Path(f"{self.file}.lock").unlink(missing_ok=True)

    def rebuild(self, commit: str) -> None:
        """Forget all that is known of the files, and hold `commit`. No file is touched."""
        self.file.unlink(missing_ok=True)
        self.git("read-tree", commit)

    def differences(self, excludes: Sequence[str]) -> tuple[list[str], list[str]]:
        """Return the tracked paths that have changed, and the untracked ones that `excludes` do not hide."""
        command = ("ls-files", "-z", "-t", "--modified", "--others", *excludes)
        listed = self.git.run(*command)
        if listed.code or listed.stderr:  # a filter has failed, or git has passed over a folder that it cannot read
            open_up(self._root)
            entries = self.lenient_git().paths(*command)
        else:
            entries = [entry for entry in listed.stdout.split("\0") if entry]
        changed = [entry[2:] for entry in entries if not entry.startswith("?")]
        untracked = [entry[2:] for entry in entries if entry.startswith("?")]
        return changed, untracked

    def store(self, paths: list[str]) -> tuple[str, Refusal]:
        """Take in these paths as they are on disk, and return the tree.

        A file that git cannot convert is stored byte for byte, so the tree holds the work in any case.
        """
        if any(self._is_unreadable(path) for path in paths):
            open_up(self._root)
        refusal = Refusal()
        unconverted = self._add(paths, refusal)
        if not unconverted:
            return self.git("write-tree"), refusal
        return self.store_unconverted(unconverted), refusal

    def store_unconverted(self, paths: list[str]) -> str:
        """Take in these paths with no filter or conversion, and return the tree."""
        git = self.lenient_git()
        files = [path for path in paths if (self._root / path).is_file() and not (self._root / path).is_symlink()]
        others = sorted(set(paths) - set(files))
        links = [path for path in others if (self._root / path).is_symlink()]
        git("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(others))
        git("update-index", "--add", "--replace", "-z", "--stdin", stdin=nul_separated(links))
        names = "".join(f"{quoted(path)}\n" for path in files)
        blobs = git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names).split()
        entries = [f"{self._mode(path)} {blob}\t{path}" for path, blob in zip(files, blobs, strict=True)]
        git("update-index", "--add", "--replace", "-z", "--index-info", stdin=nul_separated(entries))
        return git("write-tree")

    def _add(self, paths: list[str], refusal: Refusal) -> list[str]:
        """Add what git will take, and return the rest. Git gives up at the first bad file, so halving finds them."""
        unconverted: list[str] = []
        groups = [paths] if paths else []
        failures = 0
        while groups:
            group = groups.pop()
            command = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            result = self.git.run(*command, stdin=nul_separated(group))
            if result.code == 0:
                if "Ignoring path" in result.stderr:
                    barred = [path for path in group if f"Ignoring path {path}\n" in result.stderr]
                    refusal.add(barred, "git allows no such name in a repository")
                continue
            if "No space left" in result.stderr or result.code < 0:  # no file is to blame
                raise GitError("update-index", result.stderr or f"it was ended by signal {-result.code}")
            failures += 1
            if len(group) > 1 and failures < _MOST_FAILURES:
                half = len(group) // 2
                groups += [group[half:], group[:half]]
            else:
                unconverted += group
                refusal.add(group, _reason(result.stderr))
        return unconverted

    def _is_unreadable(self, path: str) -> bool:
        file = self._root / path
        return os.path.isfile(file) and not os.access(file, os.R_OK)

    def _mode(self, path: str) -> str:
        return "100755" if (self._root / path).stat().st_mode & 0o100 else "100644"


def _reason(stderr: str) -> str:
    """Return git's complaint, without its hints where it has said more than those."""
    lines = [line for line in stderr.splitlines() if not line.startswith("hint:")]
    return " ".join(lines) or stderr
