"""Whatever hangs ends in bounded time with the true reason, and whatever floods is trimmed."""

from tests.kit.project import WRITE_OWN_FILE


def test_a_silent_agent_is_stopped_and_its_work_is_checked(project):
    project.setenv(LOKI_IDLE_TIMEOUT="1")
    project.agent("[ $name = worked ] && touch done.txt; sleep 600")
    status = project.run([{"id": "worked", "check": "test -e done.txt"}, "idle"], attempts=1)
    assert project.statuses() == {"worked": "completed", "idle": "failed"}
    assert "silent for 1s" in project.client.task("idle").error and "silent" in status.warnings[0]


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
    project.run([{"id": "a", "check": "echo waiting; sleep 600"}], attempts=1)
    assert "timed out" in project.client.task("a").error and "waiting" in project.client.task("a").error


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
