"""What is saved of an agent's work in the middle of its turn."""

import stat

import pytest

from loki.repository.branch import Branch
from loki.repository.repo import Repo
from loki.workspace.glimpse import glimpse
from loki.workspace.pool import Pool


@pytest.fixture
def worktree(project):
    project.commit({".gitignore": "*.log\n", "old.txt": "old\n"})
    branch = Branch(Repo.find(project.root), "session")
    worktree = Pool(project.folder / "worktrees", branch).get("1")
    base = project.git("rev-parse", "HEAD")
    worktree.checkout(base)
    worktree.begin_turn(branch.work_ref("a"), base, None)
    return worktree


def test_it_takes_the_work_and_disturbs_nothing(project, worktree):
    assert glimpse(worktree, None) is None
    root = worktree.path
    (root / "old.txt").unlink()
    for name, size in {"main.py": 1, "new.txt": 1, "run.log": 1, "dump.bin": 10_000_001}.items():
        (root / name).write_bytes(b"x" * size)
    (root / "closed").mkdir(mode=0)
    project.git("init", "-q", "inner", cwd=root)
    status = project.git("status", "--porcelain", cwd=root)

    work = glimpse(worktree, None)
    changes = project.git("diff", "--name-status", work.base, work.commit).split()
    assert changes == ["M", "main.py", "A", "new.txt", "D", "old.txt"]
    assert glimpse(worktree, work) is None
    assert project.git("status", "--porcelain", cwd=root) == status
    assert (root / "inner/.git").is_dir() and stat.S_IMODE((root / "closed").stat().st_mode) == 0
    (root / "closed").rmdir()


def test_a_stash_does_not_replace_what_was_saved(project, worktree):
    (worktree.path / "main.py").write_text("work\n")
    saved = glimpse(worktree, None)
    project.git("stash", "-q", cwd=worktree.path)
    assert glimpse(worktree, saved) is None
