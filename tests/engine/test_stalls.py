"""Whatever hangs ends in bounded time with the true reason, and whatever floods is trimmed."""

import pytest

from loki import LokiError
from tests.kit.project import WRITE_OWN_FILE, wait_for

pytestmark = pytest.mark.slow


def test_an_agent_that_is_stopped_or_killed_has_not_finished_and_goes_on(project):
    project.setenv(LOKI_IDLE_TIMEOUT="1")
    project.agent("""
        [ $name != idle ] && [ -e $name.first ] && { touch $name.second; exit; }
        touch $name.first; [ $name = killed ] && kill -9 $$; sleep 600""")
    project.run([{"id": "stalled", "check": "test -e stalled.first"}, "killed", "idle"], attempts=2)
    assert project.statuses() == {"stalled": "completed", "killed": "completed", "idle": "failed"}
    assert {"stalled.second", "killed.second"} <= set(project.files()) and "idle.first" not in project.files()
    assert "silent for 1s" in project.client.task("idle").error


def test_a_slow_agent_that_reports_is_left_alone_until_the_task_timeout(project):
    project.setenv(LOKI_IDLE_TIMEOUT="1", LOKI_TASK_TIMEOUT="1.8")
    project.agent("while :; do echo thinking; sleep 0.05; done")
    project.run(["a"], attempts=1)
    assert "task_timeout" in project.client.task("a").error


def test_a_child_that_holds_stdout_does_not_hold_the_task(project):
    project.agent(f"(setsid sleep 600 &); {WRITE_OWN_FILE}")
    assert project.run(["a"], checks=["sleep 600 & cat"]).session.exit_code == 0


def test_a_check_that_never_ends_times_out(project):
    project.setenv(LOKI_CHECK_TIMEOUT="0.3")
    project.run([{"id": "a", "check": "echo waiting $((6 * 7)); sleep 600"}], attempts=1)
    assert "timed out" in project.client.task("a").error and "waiting 42" in project.client.task("a").error


@pytest.mark.slow
def test_floods_and_broken_text_do_no_harm(project):
    flood = r"head -c 20000000 /dev/zero | tr '\0' x; echo; seq 300000 >&2; printf '\377\376 a\342\200\250b \033[2J\n'"
    project.agent(f"{flood}; echo $TURN > turn")
    assert project.run([{"id": "a", "check": f"grep 2 turn || {{ {flood}; false; }}"}]).session.exit_code == 0
    assert len(project.prompts("a")[1]) < 12_000
    assert project.client.task("a").output.endswith("a\u2028b")
    assert "\x1b" not in "".join(project.client.logs()) + project.git("log", project.branch)
    assert [event.type for event in project.client.events()][-1] == "session:completed"


def test_secrets_reach_no_record(project):
    secret, password = "sk-live-0123456789abcdef", "hunter2hunter2"
    project.setenv(SERVICE_API_KEY=secret, DATABASE_URL=f"postgres://me:{password}@db/app")
    project.agent("mark up; await go; env; env >&2; echo $TURN > turn")
    check = f'env; test "$SERVICE_API_KEY" = {secret} && ! grep -s "[12]" turn'
    project.start([{"id": "a", "title": f"Use {secret}"}], checks=[check], verbose=True)
    project.marked("up")
    project.client.inject(f"The password is {password}")
    project.mark("go")
    assert project.client.wait().session.exit_code == 0
    records = [path for path in (project.home / "loki").rglob("*") if path.is_file()]
    stored = b"".join(path.read_bytes() for path in records).decode(errors="replace") + project.git("log", "--all")
    assert "[secret:SERVICE_API_KEY]" in stored and secret not in stored and password not in stored
    assert f"The password is {password}" in project.prompts("a")[1]


def test_stop_does_not_wait_for_a_slow_git_filter(project):
    """Such as a download by Git LFS."""
    project.commit({".gitattributes": "*.bin filter=big\n", "model.bin": "x\n"})
    project.git("config", "filter.big.smudge", f'touch "$SCRATCH/fetching"; {wait_for("go")}; cat')
    project.start(["a"])
    project.marked("fetching")
    with project.popen("stop") as stop:
        try:
            assert stop.wait(60) == 0
        finally:
            project.mark("go")


@pytest.mark.slow
def test_a_password_that_is_a_plain_word_does_not_spoil_a_resume_from_another_shell(project):
    project.commit({"postgres/init.sql": "x\n"})
    project.agent(f"[ $TURN = 1 ] && echo 'QUESTION: Which?' && exit; {WRITE_OWN_FILE}")
    tasks = project.task_file([{"id": "a", "title": "Add postgres support", "check": "test -d postgres"}])
    project.loki("start", tasks, "--no-review", env={**project.env, "POSTGRES_PASSWORD": "postgres"})
    project.client.inject("that one", task_id="a")
    session = project.resume().session
    assert session.exit_code == 0, session.reason


def test_a_daemon_without_the_marker_ends_with_its_check(project):
    """A server that sets its process title, as Redis and nginx do, overwrites its environment."""
    serve = 'env -i setsid flock "$SCRATCH/port" sleep 60 >/dev/null 2>&1 &'
    check = f'flock -n "$SCRATCH/port" true || exit 1; ({serve}); while flock -n "$SCRATCH/port" true; do :; done'
    session = project.run(["a"], checks=[check], attempts=1).session
    assert session.exit_code == 0, session.reason


@pytest.mark.slow
def test_a_resume_that_lacks_a_secret_of_a_command_is_refused(project):
    tasks = project.task_file([{"id": "a", "check": "test -z sk-0123456789"}])
    project.loki("start", tasks, "--attempts", "1", env={**project.env, "SERVICE_TOKEN": "sk-0123456789"})
    with pytest.raises(LokiError, match="SERVICE_TOKEN"):
        project.client.resume()
