"""`teardown` undoes each `setup`, however a run ends. Here a folder named after the slot plays the database."""

import os
import signal

import pytest

from loki.sandbox import slots
from tests.kit.project import WRITE_OWN_FILE, until

SETTINGS = """
setup = 'mkdir "$DATABASE"'
teardown = 'rm -r "$DATABASE"'
checks = ['test -d "$DATABASE"']
env.DATABASE = "$SCRATCH/databases/$LOKI_SLOT"
"""


@pytest.fixture
def databases(project):
    folder = project.scratch / "databases"
    folder.mkdir()
    project.write({"loki.toml": SETTINGS})
    return folder


def start_and_hang(project):
    project.agent(f'[ $TURN = 1 ] && mark up && await never; test -d "$DATABASE" && {WRITE_OWN_FILE}')
    project.start(["a"])
    project.marked("up")


def test_it_runs_before_setup_runs_again_and_at_the_end(project, databases):
    project.agent(f"[ $name = a ] && echo '{{}}' > package.json; {WRITE_OWN_FILE}")
    status = project.run(["a", "b", {"id": "c", "dependsOn": ["a"]}], attempts=1)
    assert (status.session.exit_code, status.warnings) == (0, []), status.session.reason
    assert not os.listdir(databases)


@pytest.mark.slow
def test_it_runs_after_a_stop_and_setup_runs_again_on_resume(project, databases):
    start_and_hang(project)
    assert os.listdir(databases)
    project.client.stop()
    assert not os.listdir(databases)
    assert project.resume().session.exit_code == 0
    assert not os.listdir(databases)


@pytest.mark.exhaustive
@pytest.mark.parametrize("command", ["resume", "clean"])
def test_after_a_crash_the_next_command_makes_up_for_it(project, databases, command):
    start_and_hang(project)
    os.kill(project.client.status().session.pid, signal.SIGKILL)
    until(lambda: not project.processes())
    (left,) = databases.iterdir()
    # The sessions of other tests would take a low slot that has become free.
    far = {"resume": "901", "clean": "902"}[command]
    left.rename(databases / far)
    next(project.home.glob("loki/repos/*/*/worktrees/*/slot")).write_text(far)
    done = project.loki(command)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not os.listdir(databases)


@pytest.mark.slow
def test_setup_runs_again_if_the_worktree_has_lost_its_slot(project):
    project.write({"loki.toml": "setup = 'echo $PORT > port'\nchecks = ['grep -x $PORT port']"})
    project.agent(f"[ $TURN = 1 ] && mark up && await never; grep -x $PORT port && {WRITE_OWN_FILE}")
    project.start(["a"])
    project.marked("up")
    project.client.stop()
    record = next(project.home.glob("loki/repos/*/*/worktrees/*/slot"))
    taken = slots.take([int(record.read_text())])
    try:
        record.write_text(str(taken.number))
        assert project.resume(attempts=1).session.exit_code == 0
    finally:
        taken.release()


def test_a_failure_is_a_warning(project):
    project.write({"loki.toml": "teardown = 'echo still in use; false'"})
    status = project.run(["a"])
    assert status.session.exit_code == 0
    assert "`teardown` may have left" in status.warnings[0] and "still in use" in status.warnings[0]
