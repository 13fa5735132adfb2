"""Whatever a worktree holds is saved before it is reused or removed."""

import os
import shutil

from loki.workspace.pool import MOST_PARKED

EDIT = "echo by hand >> a; echo new > mine; rm main.py"


def age(worktree):
    """Make it look as if Loki had put the worktree down a minute ago."""
    stamp = worktree.folder / "idle"
    earlier = stamp.stat().st_mtime - 60
    os.utime(stamp, (earlier, earlier))


def test_a_parked_worktree_shows_the_work_and_none_of_a_checks_leftovers(project, bench):
    project.commit({".gitignore": "data/\n"})
    worktree = bench.lend()
    bench.shell(worktree, "echo work > a; mkdir data; touch data/rows")
    work, _ = worktree.snapshot()
    worktree.checkout(work.commit)
    bench.shell(worktree, "echo formatted > a; touch report.xml")
    bench.pool.park(worktree.name, "refs/loki/s/a", bench.base)
    assert bench.shell(worktree, "git status --porcelain --ignored; cat a") == "?? a\n!! data/\nwork"
    bench.restart()
    assert bench.branch.saved == {"refs/loki/s/a": work}


def test_a_task_goes_on_from_edits_made_between_runs_and_during_one(bench):
    bench.shell(bench.park("echo work > a"), EDIT)
    bench.restart()
    worktree, _, _ = bench.turn("test ! -e a; touch b", task="b")
    [parked] = [path for path in bench.folder.glob("*/files/*") if path != worktree.path]
    (parked / "later").write_text("")
    worktree = bench.take()
    assert worktree.record.edited_by_hand == {"refs/loki/s/a": ["a", "later", "main.py", "mine"]}
    assert bench.files() == ["a", "later", "mine"]
    assert bench.saved("a") == b"work\nby hand\n"
    assert bench.pool.take_notices() == []


def test_a_task_that_has_changed_nothing_gets_the_edits_too(bench):
    worktree = bench.take()
    worktree.checkout(bench.base)
    bench.pool.park(worktree.name, "refs/loki/s/a", bench.base)
    bench.restart()
    assert bench.branch.saved == {}
    bench.shell(worktree, EDIT)
    bench.restart()
    assert bench.files() == ["a", "mine"]


def test_cleaning_saves_the_edits(bench):
    bench.shell(bench.park("echo work > a"), EDIT)
    bench.pool.discard_all()
    assert bench.files() == ["a", "mine"]
    assert not bench.folder.exists()


def test_an_editors_files_and_a_deleted_worktree_are_no_edits(project, bench):
    (project.root / ".git/info/exclude").write_text("*.swp\n")
    bench.shell(bench.park("echo work > a"), "touch .a.swp")
    shutil.rmtree(bench.park("echo work > b", task="b").path)
    saved = dict(bench.branch.saved)
    bench.restart()
    assert bench.branch.saved == saved
    bench.turn("test -e b", task="b")


def test_edits_never_replace_work_that_has_gone_on_elsewhere(bench):
    worktree = bench.park("echo work > a")
    newer = bench.branch.keep("refs/loki/s/a", bench.turn("echo newer > a", task="b")[1])
    bench.shell(worktree, EDIT)
    bench.restart()
    assert bench.branch.saved["refs/loki/s/a"] == newer
    assert "a, main.py, mine" in bench.pool.take_notices()[0]


def test_edits_in_a_worktree_of_no_task_are_saved_and_the_notice_says_how_to_get_them(project, bench):
    worktree, _, _ = bench.turn("true")
    age(worktree)
    bench.shell(worktree, EDIT)
    bench.turn("test ! -e mine", task="b")
    [notice] = bench.pool.take_notices()
    project.git(*notice.split("`")[1].split()[1:])
    assert project.git("status", "--porcelain").splitlines() == ["A  a", "D  main.py", "A  mine"]


def test_a_checks_leftovers_are_saved_only_where_they_cannot_be_told_from_edits(bench):
    for name, is_killed in (("ended", False), ("killed", True)):
        worktree = bench.take()
        worktree.checkout(bench.base)
        bench.shell(worktree, f"touch {name}.xml")
        if not is_killed:
            bench.pool.release(worktree.name)
        bench.restart()
        assert len(bench.branch.saved) == is_killed


def test_only_so_many_worktrees_stay_parked(bench):
    first = bench.park("echo work > a")
    bench.shell(first, EDIT)
    for number in range(MOST_PARKED + 2):
        bench.park("touch x", task=f"t{number}")
    assert len(os.listdir(bench.folder)) == MOST_PARKED + 1
    assert bench.files() == ["a", "mine"]
