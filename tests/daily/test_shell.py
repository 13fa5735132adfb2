"""`loki shell`: in the result, and in a task's own files."""

import os
import signal
import subprocess

import pytest

from loki import LokiError
from tests.cli.terminal import Terminal
from tests.kit.project import WRITE_OWN_FILE, until

NEEDS_A_FIX = {"id": "a", "check": "test -e fix.txt"}


@pytest.mark.slow
def test_the_result_is_tried_in_a_copy_that_is_set_up_once_and_loses_no_edit(project):
    project.commit({".gitignore": "deps/\n", "web/index.html": "hi\n"})
    project.configure('teardown = "echo $LOKI_SLOT >> $SCRATCH/torn-down"\n[env]\nDB = "db-$LOKI_SLOT"')
    project.setenv(GITHUB_TOKEN="dummy-token-of-the-user")
    project.run(["a"], setup="mkdir -p deps; echo $DB > deps/db")
    (project.scratch / "torn-down").unlink()
    tip = project.git("rev-parse", project.branch)

    script = (
        'cat ../a.txt; [ "$(cat ../deps/db)" = "$DB" ] && echo "own db${GITHUB_TOKEN:-}"; echo x > mine.txt; exit 7'
    )
    done = project.loki("shell", "--", "sh", "-c", script, cwd=project.root / "web")
    assert (done.returncode, done.stdout) == (7, "a\nown db\n")
    assert (project.scratch / "torn-down").exists()
    ref = done.stderr.split("cherry-pick -n ")[1].split("`")[0]
    assert project.git("show", f"{ref}:web/mine.txt") == "x"
    assert project.git("rev-parse", project.branch) == tip and project.git("status", "--porcelain") == ""

    with project.client.shell("a") as first, project.client.shell() as second:
        assert first.path != second.path and first.env["PORT"] != second.env["PORT"]
        assert not (first.path / "web/mine.txt").exists()
        with pytest.raises(LokiError, match="Leave it first"):
            project.client.clean(first.session_id)
    assert first.outcome == []
    project.client.clean()
    assert not first.path.exists() and not second.path.exists()


@pytest.mark.slow
def test_a_failed_task_is_mended_by_hand_and_lands_with_no_further_turn(project):
    assert project.run([NEEDS_A_FIX, {"id": "b", "dependsOn": ["a"]}], attempts=1).session.exit_code == 1
    client = project.client
    looked = project.loki("shell", "a", "--", "cat", "a.txt")
    assert (looked.stdout, project.statuses()["a"]) == ("a\n", "failed")
    assert project.loki("shell", "a", "--", "no-such-program").returncode == 127

    with client.shell("a") as visit:
        (visit.path / "fix.txt").write_text("by hand\n")
        for blocked in (client.resume, client.shell("a").__enter__, client.shell("b").__enter__):
            with pytest.raises(LokiError, match="`loki shell` or `loki attach` is open"):
                blocked()
    assert "go to the checks" in visit.outcome[0] and "loki resume" in visit.outcome[0]
    assert "fix.txt" in client.diff(task_id="a").stat
    assert project.resume().session.exit_code == 0
    assert (project.show("fix.txt"), len(project.prompts("a"))) == ("by hand", 1)


def test_a_running_task_waits_for_its_visitor_while_the_others_go_on(project):
    project.agent(f"""
        if [ $name$TURN = a1 ]; then echo half > half.txt; mark up; await never; fi
        await go; {WRITE_OWN_FILE}""")
    project.start(["a", "b"], attempts=1)
    project.marked("up")
    client = project.client
    with client.shell("a") as visit:
        assert (visit.path / "half.txt").read_text() == "half\n"
        assert not [each for each in project.processes("LOKI_TASK_ID") if each.environ()["LOKI_TASK_ID"] == "a"]
        project.mark("go")
        until(lambda: project.statuses()["b"] == "completed")
        assert "waits for you" in client.task("a").activity and client.status().session.status == "running"
        subprocess.run(["sh", "-c", "echo mine > mine.txt; git add .; git commit -qm x"], cwd=visit.path, env=visit.env)
    assert "goes on from them" in visit.outcome[0]
    assert client.wait().session.exit_code == 0
    assert {"half.txt", "mine.txt", "a.txt", "b.txt"} <= set(project.files())
    assert "by hand since your last turn: mine.txt" in project.prompts("a")[1]


@pytest.mark.slow
def test_edits_survive_a_killed_shell_in_a_paused_session_and_a_stop_during_a_visit(project):
    project.agent(f'mark "up$TURN"; await go; {WRITE_OWN_FILE}')
    project.start(["a"])
    project.marked("up1")
    client = project.client
    client.pause()
    script = 'echo 1 > first.txt; : > "$SCRATCH/in"; exec sleep 60'
    with project.popen("shell", "a", "--", "sh", "-c", script, start_new_session=True) as shell:
        project.marked("in")
        os.killpg(shell.pid, signal.SIGKILL)
    client.resume()
    project.marked("up2")
    with client.shell("a") as visit:
        client.stop()
        (visit.path / "second.txt").write_text("2\n")
    assert "ended meanwhile" in visit.outcome[0]
    project.mark("go")
    assert project.resume().session.exit_code == 0
    assert {"first.txt", "second.txt"} <= set(project.files())


@pytest.mark.slow
def test_the_live_view_lends_its_terminal_to_a_shell_whose_ctrl_c_stops_nothing(project):
    project.agent(f"if [ $name = b ]; then await go; fi; {WRITE_OWN_FILE}")
    spec = project.task_file([NEEDS_A_FIX, "b"])
    with Terminal(project, "start", spec, "--no-review", "--attempts", "1", SHELL="/bin/sh", PS1="here> ") as terminal:
        terminal.shows("failed")
        terminal.type("j")
        terminal.read_until(lambda: True)
        terminal.type("k!")
        terminal.shows("These are the files of a", "here>")
        terminal.type("\x03")
        terminal.read_until(lambda: terminal.text.count("here>") == 2)
        terminal.type("touch fix.txt; exit\n")
        terminal.shows("go to the checks")
        project.mark("go")
        assert terminal.exit_code() == 0 and terminal.is_restored
    assert "fix.txt" in project.files()


@pytest.mark.slow
def test_attach_says_why_it_cannot_open_a_conversation(project):
    project.run([NEEDS_A_FIX, "b"], attempts=1)
    assert "needs a terminal" in project.loki("attach", "a").stderr
    for task, why in (("a", "has a `custom` agent.*`loki shell a`"), ("b", "has landed"), ("c", "has no task")):
        with pytest.raises(LokiError, match=why), project.client.attach(task):
            pass
    assert project.statuses() == {"a": "failed", "b": "completed"}
