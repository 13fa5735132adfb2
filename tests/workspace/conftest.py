import subprocess

import pytest

from loki.repository.branch import Branch
from loki.repository.repo import Repo
from loki.workspace.pool import Pool


class Bench:
    """One session's branch and pool, driven as the supervisor drives them, with shell scripts for agents."""

    def __init__(self, project):
        self.project = project
        self.folder = project.folder / "session/worktrees"
        self.restart()

    def restart(self):
        """Begin a new run, as `loki resume` does."""
        self.branch = Branch(Repo.find(self.project.root), "s")
        self.pool = Pool(self.folder, self.branch)
        self.pool.recover()

    @property
    def base(self):
        return self.project.git("rev-parse", "HEAD")

    def take(self, task="a"):
        return self.pool.get(self.pool.reserve(ref=self.branch.work_ref(task)))

    def lend(self, task="a", copy=()):
        """Return a worktree that is lent to the task, with its earlier work in it."""
        ref = self.branch.work_ref(task)
        worktree = self.take(task)
        work = self.branch.saved.get(ref)
        base = work.base if work else self.base
        worktree.checkout(work.commit if work else base)
        worktree.provide(list(copy))
        worktree.begin_turn(ref, base, work)
        return worktree

    def shell(self, worktree, script):
        done = subprocess.run(["sh", "-ec", script], cwd=worktree.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def turn(self, script, task="a", copy=()):
        """Run one turn, and release the worktree. Return the worktree, the work and the changes."""
        worktree = self.lend(task, copy)
        self.shell(worktree, script)
        try:
            return worktree, *worktree.snapshot()
        finally:
            self.pool.release(worktree.name)

    def park(self, script, task="a"):
        """Run one turn of a task that then fails, and return its worktree."""
        worktree = self.lend(task)
        self.shell(worktree, script)
        worktree.snapshot()
        self.pool.park(worktree.name, self.branch.work_ref(task), self.base)
        self.pool.release(worktree.name)
        return worktree

    def saved(self, path, task="a"):
        return self.branch.repo.git.content(f"refs/loki/s/{task}", path)

    def files(self, task="a"):
        return self.branch.repo.git.paths("ls-tree", "-r", "-z", "--name-only", f"refs/loki/s/{task}")


@pytest.fixture
def bench(project):
    return Bench(project)
