"""What the reader of specs asks git about the files that a spec points to."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from loki.repository.git import Git
from loki.repository.repo import Repo


@dataclass
class UserCheckout:
    """Git is asked only if a spec points to a file that exists."""

    repo: Repo

    @property
    def root(self) -> Path:
        return self.repo.root

    def has_committed(self, path: Path) -> bool:
        return path.is_relative_to(self.root) and str(path.relative_to(self.root)) in self._committed

    def ignores(self, path: Path) -> bool:
        if not path.is_relative_to(self.root) or not self.repo.git_dir.exists():
            return False
        git = Git(self.root, env={"GIT_LITERAL_PATHSPECS": "0"})  # `check-ignore` refuses that setting
        code, _, _ = git.run("check-ignore", "-q", "--", str(path))
        return code == 0

    @cached_property
    def _committed(self) -> set[str]:
        head = self.repo.head()
        return set(self.repo.git.paths("ls-tree", "-r", "-z", "--name-only", head)) if head else set()
