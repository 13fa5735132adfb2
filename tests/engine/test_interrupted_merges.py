"""A merge or a sync that is cut short leaves the checkout as it was, or wholly merged."""

import json
import os
import signal
from contextlib import suppress

import psutil
import pytest

from loki import LokiError
from loki.contract.requests import LocalOptions
from tests.engine.checkout import state_of_checkout
from tests.kit.project import until, wait_for


@pytest.mark.slow
def test_ctrl_c_during_the_checks_of_a_merge_ends_them(project):
    project.run(["a"], checks=[f'test ! -e later.txt || {{ touch "$SCRATCH/up"; {wait_for("never")}; }}'])
    project.commit({"later.txt": ""})
    before = state_of_checkout(project)
    with project.popen("merge") as merging:
        project.marked("up")
        merging.send_signal(signal.SIGINT)
        assert merging.wait() == 130
    until(lambda: not project.processes())
    assert state_of_checkout(project) == before


@pytest.fixture
def halfway(project):
    """A result of which git writes `main.py` and `new/a.txt`, and then runs `smudge.sh` for `z.slow`."""
    project.commit({"gone.txt": "old\n", "mine.txt": "old\n"})
    project.agent("rm gone.txt; mkdir new; echo new | tee main.py new/a.txt > z.slow")
    project.run(["a"])
    project.write({"mine.txt": "my edit\n", ".git/info/attributes": "*.slow filter=slow\n"})
    project.git("config", "filter.slow.smudge", f"sh {project.scratch}/smudge.sh")
    project.git("config", "filter.slow.clean", "cat")
    project.git("config", "filter.slow.required", "true")
    (project.scratch / "smudge.sh").write_text(f'echo $PPID > "$SCRATCH/up"; {wait_for("go")}; cat')
    return project


def is_wholly_merged(project):
    has_moved = project.git("rev-parse", "HEAD") == project.git("rev-parse", project.branch)
    return has_moved and project.git("status", "--porcelain") == "M mine.txt"


def test_a_write_that_fails_half_way_is_taken_back(halfway):
    before = state_of_checkout(halfway)
    (halfway.scratch / "smudge.sh").write_text("echo No space left on device >&2; exit 1")
    with pytest.raises(LokiError, match=r"as it was.*No space left"):
        halfway.client.merge()
    assert state_of_checkout(halfway) == before
    assert not (halfway.root / "new").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_a_merge_that_has_begun_to_write_outlives_loki(halfway, number):
    with halfway.popen("merge") as merging:
        halfway.marked("up")
        merging.send_signal(number)
        halfway.mark("go")
    until(lambda: is_wholly_merged(halfway))
    assert "Nothing to merge" in halfway.client.merge().message


@pytest.mark.parametrize("edited_since", [False, True])
@pytest.mark.slow
def test_a_merge_whose_git_was_killed_is_cleared_up_by_the_next(halfway, edited_since):
    with halfway.popen("merge") as merging:
        halfway.marked("up")
        for process in [merging, *psutil.Process(merging.pid).children(recursive=True)]:
            with suppress(ProcessLookupError):  # a `sleep` of the filter's
                os.kill(process.pid, signal.SIGKILL)
    halfway.mark("go")
    assert (halfway.root / ".git/index.lock").exists()
    halfway.write({"new/a.txt": "ne"})  # cut short
    if edited_since:
        halfway.write({"main.py": "mine now\n"})
        with pytest.raises(LokiError, match=r"changes to main\.py overlap"):
            halfway.client.merge()
        assert halfway.git("status", "--porcelain").split() == ["M", "main.py", "M", "mine.txt"]
    else:
        assert "taken back" in halfway.client.merge().message
        assert is_wholly_merged(halfway)


@pytest.mark.slow
def test_a_kill_just_after_a_sync_has_moved_the_branch_does_not_lose_the_base(project):
    project.run(["a"])
    project.commit({"later.txt": ""})
    (file,) = project.home.glob("loki/repos/*/*/state.json")
    before = json.loads(file.read_text())
    project.client.sync()
    move = {"base": project.git("rev-parse", "main"), "tip": project.git("rev-parse", project.branch)}
    file.write_text(json.dumps({**before, "move": move}))
    project.resume(jobs=1)
    assert "later.txt" not in project.client.diff().stat


@pytest.mark.slow
def test_a_run_that_was_killed_in_its_merge_finishes_it_on_resume(halfway):
    halfway.client.resume(options=LocalOptions(merge=True))
    halfway.marked("up")
    os.kill(halfway.client.status().session.pid, signal.SIGKILL)
    until(lambda: not halfway.processes())
    halfway.mark("go")
    assert halfway.resume().session.exit_code == 0
    assert is_wholly_merged(halfway)


@pytest.mark.slow
def test_a_merge_that_cannot_move_the_branch_is_taken_back(halfway):
    halfway.write({"mine.txt": "staged\n"})
    halfway.git("add", "mine.txt")
    before = state_of_checkout(halfway)
    (halfway.scratch / "smudge.sh").write_text("touch .git/refs/heads/main.lock; cat")
    with pytest.raises(LokiError, match="as it was"):
        halfway.client.merge()
    assert state_of_checkout(halfway) == before
