"""A run's folder on a node: a copy of the user's repository, the files that were sent, and the worktrees.

It lasts as long as the run. Only the histories stay, in `nodes/history/`, so that a later run is sent just what is new.
Every method blocks.
"""

import itertools
import os
import shutil
import tarfile
from pathlib import Path
from typing import BinaryIO

from loki.files import remove
from loki.node.messages import Copy
from loki.repository import config
from loki.repository.git import Git, GitError
from loki.repository.repo import Repo
from loki.store import lock
from loki.store.home import private, state_home

# What a filter such as Git LFS stores beside the objects would never reach the supervisor.
_NO_FILTERS = b"\n* -filter\n"


class Home:
    def __init__(self, session_id: str, checkout_name: str) -> None:
        self._histories = private(state_home() / "nodes/history")
        runs = private(state_home() / "nodes/runs")
        with lock.turn(runs.with_name("runs.lock")):
            _remove_abandoned(runs)
            self.folder, self._lock = _claim(runs, session_id)
        self.root = private(self.folder / "checkout" / checkout_name)
        self.repo = Repo(self.root, self.root / ".git")
        self.worktrees = self.folder / "worktrees"
        self.given = self.folder / "given"
        """Has the files of the session that prompts and commands name."""

    def receive(self, upload: str, data: bytes) -> None:
        with open(self._upload(upload), "ab") as file:
            file.write(data)

    def begin_copy(self, copy: Copy, candidates: list[str]) -> list[str]:
        """Make an empty repository, and return those of the candidates that an earlier run has brought."""
        git = Git(private(self.root / copy.path))
        git("init", "-q", "--template=", f"--object-format={copy.object_format}")
        git_dir = git.cwd / ".git"
        private(self._histories / copy.cache / "pack")
        files = {**copy.files, "objects/info/alternates": os.fsencode(f"{self._histories / copy.cache}\n")}
        files["info/attributes"] = files.get("info/attributes", b"") + _NO_FILTERS
        files["config"] = (git_dir / "config").read_bytes() + config.file_content(copy.settings)
        for name, content in files.items():
            private((git_dir / name).parent)
            (git_dir / name).write_bytes(content)
        found = git("cat-file", "--batch-check=%(objectname)", stdin="".join(f"{name}\n" for name in candidates))
        return [line for line in found.splitlines() if not line.endswith(" missing")]

    def finish_copy(self, copy: Copy, upload: str | None) -> None:
        """Take in the history that was lacking, and check out the files."""
        git = Git(self.root / copy.path)
        if upload:
            self._index(git, self._histories / copy.cache, self._upload(upload))
        refs = "".join(f"{target} {ref}\n" for ref, target in copy.refs.items())
        (git.cwd / ".git/packed-refs").write_bytes(os.fsencode(refs))
        git("checkout", "-q", "--force", "--detach", copy.head, "--")

    def extract(self, upload: str, folder: Path) -> None:
        with tarfile.open(self._upload(upload)) as archive:
            archive.extractall(folder, filter="fully_trusted")  # the supervisor has made it, links and all
        self._upload(upload).unlink()

    def remove(self) -> None:
        remove(self.folder)
        self._lock.close()

    def _upload(self, name: str) -> Path:
        return private(self.folder / "uploads") / name

    def _index(self, git: Git, history: Path, pack: Path) -> None:
        """A pack appears whole or not at all, so a commit that the history has is never short of a file."""
        in_history = git.with_variables({"GIT_OBJECT_DIRECTORY": str(history)})
        with pack.open("rb") as source, in_history.start("index-pack", "--stdin", "--fix-thin") as process:
            assert process.stdin
            shutil.copyfileobj(source, process.stdin)
            _, complaint = process.communicate()
        if process.returncode:
            raise GitError("index-pack", os.fsdecode(complaint))
        pack.unlink()


def _remove_abandoned(runs: Path) -> None:
    """A node that was killed has left its folder behind."""
    for folder in runs.iterdir():
        if not lock.is_held(folder / "lock"):
            remove(folder)


def _claim(runs: Path, session_id: str) -> tuple[Path, BinaryIO]:
    """A session gets the same folder each time if it can, since a provider may tie a conversation to its folder."""
    names = itertools.chain([session_id], (f"{session_id}-{number}" for number in itertools.count(2)))
    folder = private(next(runs / name for name in names if not (runs / name).exists()))
    return folder, lock.turn(folder / "lock")
