"""The user's repository. Only `initialise`, and `checkout.py` for a merge, change anything in their checkout."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from loki.contract.errors import invalid
from loki.contract.text import some
from loki.repository.git import Git

OLDEST_GIT = (2, 38)  # the first with `merge-tree --write-tree`
_SIGNING_PATIENCE = 10


@dataclass(frozen=True)
class Repo:
    root: Path
    git_dir: Path
    """The folder that all of its worktrees share."""

    @classmethod
    def find(cls, cwd: Path) -> Repo:
        """Return the repository around `cwd`, or the one that `git init` would make there."""
        git = Git(cwd)
        found = git.run("rev-parse", "--show-toplevel", "--git-common-dir")
        if "not a git repository" in found.stderr:
            return cls(cwd.resolve(), cwd.resolve() / ".git")
        if found.code:
            raise invalid(
                f"git cannot work in {cwd}: {found.stderr.strip()}", "Run Loki in a checkout that git accepts."
            )
        lines = found.stdout.removesuffix("\n").split("\n")
        if len(lines) > 2:  # a path holds a newline
            lines = [git("rev-parse", "--show-toplevel"), git("rev-parse", "--git-common-dir")]
        root, git_dir = lines
        return cls(Path(root).resolve(), (cwd / git_dir).resolve())

    @cached_property
    def git(self) -> Git:
        return Git(self.root)

    @cached_property
    def author(self) -> Git:
        """This git can commit: as the user, or as Loki where they have set no identity."""
        if self.git.run("var", "GIT_COMMITTER_IDENT").code == 0:
            return self.git
        return Git(self.root, "user.name=Loki", "user.email=loki@localhost")

    def head(self) -> str | None:
        if not self.git_dir.exists():
            return None
        return self.git.resolve("HEAD")

    def branch(self) -> str | None:
        return self.git("symbolic-ref", "-q", "--short", "HEAD", ok=(0, 1)) or None

    def git_version(self) -> tuple[int, ...]:
        numbers = re.findall(r"\d+", self.git("version"))
        return tuple(int(number) for number in numbers[:3])

    def uncommitted(self) -> list[str]:
        entries = self.git.paths("status", "--porcelain", "-z", "-unormal", "--no-renames", "--ignore-submodules=dirty")
        return [entry[3:] for entry in entries]

    def require_new_folder(self, specs: list[Path]) -> None:
        """A folder without a commit may hold only the spec, settings and dot-files."""

        def belongs(path: Path) -> bool:
            if path.is_dir() and any(spec.is_relative_to(path) for spec in specs):
                return all(map(belongs, path.iterdir()))
            return path.name.startswith(".") or path.name == "loki.toml" or path in specs

        others = sorted(path.name for path in self.root.iterdir() if not belongs(path))
        if others:
            init = "" if self.git_dir.exists() else "git init && "
            raise invalid(
                f"{self.root} holds files ({some(others, 4)}) but no commit to build on.",
                f'Run `{init}git add -A && git commit -m "Initial commit"` first, if this is the project\'s folder.',
            )

    def initialise(self) -> str:
        """Make an empty first commit, which leaves the index and the files as they are."""
        if not self.git_dir.exists():
            named = self.git("config", "init.defaultBranch", ok=(0, 1))
            self.git("init", "-q", f"--initial-branch={named or 'main'}")
        commit = self.author("commit-tree", self.git("mktree"), "-m", "Initial commit")
        self.author("update-ref", "HEAD", commit, "")
        return commit

    def wants_signatures(self) -> bool:
        return self.git("config", "--type=bool", "commit.gpgsign", ok=(0, 1)) == "true"

    def commit(
        self, tree: str, parents: list[str], message: str, sign: bool = False, env: Mapping[str, str] | None = None
    ) -> str:
        """Make a commit that no ref names yet. No hook runs, and a failure to sign raises GitError."""
        git = self.author.with_variables(env or {})
        args = ["commit-tree", tree]
        for parent in parents:
            args += ["-p", parent]
        if sign:
            return git(*args, "-S", stdin=message, timeout=_SIGNING_PATIENCE)
        return git(*args, stdin=message)
