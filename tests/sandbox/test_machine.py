"""A session takes no more of the user's machine than it must, and leaves nothing running on it."""

import os
import socket

import psutil
import pytest

from loki.store import channel, logs
from tests.kit.project import WRITE_OWN_FILE, until


def test_a_log_is_capped_and_keeps_its_start_and_the_end_of_each_step(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MOST_BYTES", 1000)

    def step(name):
        """Each is a new run of the session."""
        log = logs.Logs(tmp_path)
        log.add("a", f"-- {name} started", is_lokis=True)
        for number in range(5000):
            log.add("a", f"-- {name} {number}")
        log.add("a", "x" * 1_000_000)
        log.add("b", f"{name} of another task")
        log.add("a", f"-- {name} failed", is_lokis=True)
        log.flush()

    step("first")
    step("second")
    text = (tmp_path / "a.log").read_text()
    assert len(text) < 10_000 and (tmp_path / "all.txt").stat().st_size < 12_000
    for kept in ("first 0\n", "first 4999\n", "first failed", "second started", "4901 lines left out", "second 4999"):
        assert kept in text.replace(",", "")
    assert "second 0\n" not in text
    assert "second of another task" in (tmp_path / "b.log").read_text()


@pytest.mark.slow
def test_a_flood_from_an_agent_is_capped_and_its_last_words_are_kept(project):
    project.agent(f"yes $(printf %01000d 0) | head -n 15000; {WRITE_OWN_FILE}")
    assert project.run(["a"]).session.exit_code == 0
    (log,) = project.home.glob("loki/repos/*/*/logs/a.log")
    assert log.stat().st_size < logs.MOST_BYTES + 100_000
    assert "Wrote a.txt" in log.read_text()


@pytest.mark.exhaustive
def test_a_new_session_ends_the_agents_of_a_dead_one(project, fence):
    project.setenv(LOKI_SANDBOX_FENCE=fence)
    project.agent(f'[ $TURN = 1 ] && {{ echo "$TMPDIR" > "$SCRATCH/temp"; mark up; await never; }}; {WRITE_OWN_FILE}')
    project.start(["a"])
    project.marked("up")
    supervisor = psutil.Process(project.client.status().session.pid)
    supervisor.parent().kill()
    supervisor.kill()
    until(lambda: project.client.status().session.status == "failed")
    assert project.processes("LOKI_TASK_ID")
    assert project.run(["a"], new=True).session.exit_code == 0
    assert not project.processes("LOKI_TASK_ID")
    assert not os.path.exists((project.scratch / "temp").read_text().strip())


@pytest.mark.slow
def test_no_worktree_has_a_space_in_its_path_and_those_that_had_one_still_open(project):
    """On macOS the state lies in `~/Library/Application Support`."""
    state = project.home / "Library/Application Support"
    config = str(project.home / "loki/config.toml")
    project.setenv(LOKI_HOME=str(state / "loki"), XDG_STATE_HOME=str(state), LOKI_CONFIG=config)
    project.agent(
        f"echo $PWD >> \"$SCRATCH/places\"; [ $TURN = 1 ] && echo 'QUESTION: Which?' && exit; {WRITE_OWN_FILE}"
    )
    project.run(["a"])
    project.setenv(LOKI_HOME="")
    project.client.inject("that one", task_id="a")
    assert project.resume().session.exit_code == 0
    assert project.run(["b"], new=True).session.exit_code == 6
    places = (project.scratch / "places").read_text().splitlines()
    assert [" " in place for place in places] == [True, True, False]
    assert len(project.client.clean().cleaned) == 2
    assert not any(map(os.path.exists, places))


def test_a_socket_with_a_long_path_works_without_proc(tmp_path, monkeypatch):
    monkeypatch.setattr(channel, "_HAS_PROC", False)
    path = tmp_path / ("x" * 120) / "session"
    path.parent.mkdir()
    with socket.socket(socket.AF_UNIX) as server:
        with channel.address(path) as name:
            server.bind(name)
        server.listen()
        channel.connect(path).close()
    assert path.is_socket()
