"""Safe to kill: no process survives, no work is lost, and nothing is done twice."""

import json
import os
import resource
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from loki import LokiError
from tests.kit.project import WRITE_OWN_FILE, until

WILD = """
    (setsid sleep 600 &); (trap '' TERM; sleep 600) & (sh -c 'kill -STOP $$' &)
    (env -i SCRATCH="$SCRATCH" setsid sleep 600 &)
"""


def session_folder(project):
    return next((project.home / "loki").glob("repos/*/*/state.json")).parent


def interrupt_b(project, extra=""):
    """Kill the supervisor once `a` has landed and `b` is half done."""
    project.agent(
        "[ $name = apply-1 ] && { echo 'NO CHANGE NEEDED: it is so'; exit; }\n"
        f"case $name.$TURN in b.1) echo half > half.txt; {extra}\n mark up; await never;; esac; {WRITE_OWN_FILE}"
    )
    project.start(["a", {"id": "b", "dependsOn": ["a"]}])
    project.marked("up")
    project.client.inject("remember me")
    return project.client.status().session.pid


def assert_finishes(project):
    assert project.resume().session.exit_code == 0
    assert project.landed() == ["a", "b"] and len(project.prompts("a")) == 1
    assert "remember me" in project.prompts("b")[1]


@pytest.mark.exhaustive
@pytest.mark.parametrize("paused", [False, True])
def test_a_killed_supervisor_leaves_no_process_and_loses_no_work(project, paused):
    shutil.copy(shutil.which("sleep"), project.folder / "claude")
    with subprocess.Popen([project.folder / "claude", "600"], env={"LOKI_OWNER": "another:1:"}) as stranger:
        try:
            pid = interrupt_b(project, WILD)
            if paused:
                project.client.pause()
            os.kill(pid, signal.SIGKILL)
            until(lambda: not project.processes())
            assert stranger.poll() is None
        finally:
            stranger.kill()
    status = project.client.status()
    assert (status.session.status, status.session.pid, status.tasks.running) == ("failed", None, 0)
    assert "died" in status.session.reason
    assert_finishes(project)
    assert project.show("half.txt") == "half" and project.client.task("b").attempts == 1
    assert any("started" in line for line in project.client.logs("a"))


def test_resume_ends_what_was_left_when_the_guard_was_killed_too(project):
    supervisor = psutil.Process(interrupt_b(project))
    supervisor.parent().kill()
    supervisor.kill()
    until(lambda: project.client.status().session.status == "failed")
    assert project.processes()
    assert_finishes(project)
    until(lambda: not project.processes())


@pytest.mark.exhaustive
@pytest.mark.parametrize("lost", ["worktrees", "git folders"])
def test_after_a_reboot(project, lost):
    os.kill(interrupt_b(project), signal.SIGKILL)
    until(lambda: not project.processes())
    folder, git_dir = session_folder(project), project.root / ".git"
    for name in ("conversation.jsonl", "events.jsonl"):
        with open(folder / name, "a") as file:
            file.write('{"id":99,"te')
    (git_dir / f"refs/heads/{project.branch}.lock").touch()
    for worktree in folder.glob("worktrees/*"):
        (worktree / "index.lock").touch()
        (worktree / "index").unlink(missing_ok=True)  # the kill may fall while a worktree is being made
    gone = list(folder.glob("worktrees/*" if lost == "worktrees" else "worktrees/*/files/app/.git"))
    assert gone
    for each in gone:
        shutil.rmtree(each)
    assert_finishes(project)
    assert ("half.txt" in project.files()) == (lost == "git folders")
    ids = [json.loads(line)["id"] for line in (folder / "events.jsonl").read_text().splitlines()]
    assert ids == list(range(1, len(ids) + 1))


def test_git_settles_what_an_old_state_does_not_know(project):
    project.agent(f"mark up; await go; {WRITE_OWN_FILE}")
    project.start(["a"])
    project.marked("up")
    state = session_folder(project) / "state.json"
    old = state.read_bytes()
    project.mark("go")
    project.client.wait()
    state.write_bytes(old)
    assert project.resume().session.exit_code == 0
    assert project.landed() == ["a"] and len(project.prompts("a")) == 1


def test_a_failed_write_stops_the_session_with_the_old_state_intact(project):
    project.agent(f"mark up; await go; {WRITE_OWN_FILE}")
    project.start(["a", {"id": "b", "dependsOn": ["a"]}])
    project.marked("up")
    resource.prlimit(project.client.status().session.pid, resource.RLIMIT_FSIZE, (1100, 1100))
    project.mark("go")
    session = project.client.wait().session
    assert session.status == "failed" and "File too large" in session.reason
    assert project.resume().session.exit_code == 0
    assert project.landed() == ["a", "b"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("damage", [b"", b'{"version": 1, "sess', b"\xff\xfe"])
def test_an_unreadable_state_is_reported_and_kept(project, damage):
    project.run(["a"])
    state = session_folder(project) / "state.json"
    state.write_bytes(damage)
    for command in (
        project.client.status,
        project.client.resume,
        lambda: project.client.inject("x"),
        lambda: project.start(["a"]),
    ):
        with pytest.raises(LokiError, match=r"state\.json cannot be read"):
            command()
    project.client.clean()
    assert state.read_bytes() == damage
    assert project.run(["a"], new=True).session.exit_code == 0


def test_fifty_notes_at_once_beside_status_and_a_second_start(project):
    project.agent(f"await go; {WRITE_OWN_FILE}")
    project.start(["a"])
    client = project.client

    def call(number):
        if number == 25:
            with pytest.raises(LokiError, match="is active"):
                project.start(["a"])
        client.inject(f"note {number}.")
        return client.status().session.pid

    with ThreadPoolExecutor(50) as pool:
        assert len(set(pool.map(call, range(50)))) == 1
    project.mark("go")
    assert len(client.wait().notes) == 50
    assert all(f"note {number}." in project.prompts("a")[-1] for number in range(50))


def test_clean_keeps_unmerged_work_and_leaves_a_live_session_alone(project):
    pid = interrupt_b(project)
    assert project.client.clean().cleaned == []
    os.kill(pid, signal.SIGKILL)
    until(lambda: not project.processes())
    reply = project.client.clean()
    assert reply.kept[0] == project.branch and project.git("show", f"{reply.kept[-1]}:half.txt") == "half"
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert_finishes(project)
    assert "half.txt" in project.files()


def test_its_files_are_private(project):
    project.run(["a"])
    folder = session_folder(project)
    for path in (folder, folder.parent, folder / "logs", *folder.glob("*.json*"), *folder.glob("logs/*")):
        assert not path.stat().st_mode & 0o077, path


def test_clean_does_not_claim_what_it_could_not_remove(project):
    project.run(["a"])
    [file] = project.home.glob("loki/**/a.txt")
    (file.parents[2] / "index.lock").mkdir()  # nothing in this worktree can be saved
    reply = project.client.clean()
    assert reply.cleaned == [], reply.message
    assert len(list(project.home.glob("loki/**/a.txt"))) == 1
