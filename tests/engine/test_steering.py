"""Guidance binds; pause, resume and stop act on whole process trees."""

import time

import psutil
import pytest

from loki import LokiError
from tests.kit.project import WRITE_OWN_FILE, until, wait_for

STUBBORN = """
    beat='touch "$SCRATCH/up"; while :; do echo >> "$SCRATCH/beat"; sleep 0.02; done'
    (trap '' TERM; setsid sh -c "$beat" &) >/dev/null 2>&1
"""


def test_a_task_does_not_land_before_its_agent_has_had_the_note(project):
    project.agent(f"mark $name; await go; grep -q Postgres $PROMPT && echo pg > db-$name; {WRITE_OWN_FILE}")
    project.start(["a", {"id": "b", "dependsOn": ["a"]}])
    project.marked("a")
    reply = project.client.inject("use Postgres", context="we host it")
    assert reply.note.receipts == {"a": "queued"}
    project.mark("go")
    status = project.client.wait()
    assert {"db-a", "db-b"} <= set(project.files())
    assert status.notes[0].receipts == {"a": "delivered", "b": "delivered"}
    assert project.client.task("a").attempts == 1 and "we host it" in project.prompts("a")[1]


def test_a_note_during_the_checks_costs_one_turn_and_no_second_check(project):
    check = 'ls a.txt || exit; echo >> "$SCRATCH/checked"; until [ -e "$SCRATCH/go" ]; do sleep 0.02; done'
    project.start([{"id": "a", "check": check}])
    project.marked("checked")
    assert "No agent is at work" in project.client.inject("mind the tabs", wait=True).message
    project.mark("go")
    project.client.wait()
    assert "mind the tabs" in project.prompts("a")[1] and project.client.task("a").attempts == 1
    assert (project.scratch / "checked").read_text() == "\n\n"  # once for the task, once on the result


def test_inject_can_wait_for_delivery(project):
    stored = 'grep -qs guidance "$LOKI_HOME"/repos/*/*/conversation.jsonl'
    project.agent(f"mark a; until {stored}; do sleep 0.02; done; {WRITE_OWN_FILE}")
    project.start(["a"])
    project.marked("a")
    assert project.client.inject("now", wait=True).note.receipts == {"a": "delivered"}


@pytest.mark.parametrize("text", ["", " \n\t", "\x1b[31m", "x" * 100_001])
def test_blank_or_huge_notes_are_refused(project, text):
    with pytest.raises(LokiError) as error:
        project.client.inject(text)
    assert error.value.exit_code == 2


def test_a_completed_session_takes_no_note(project):
    project.run(["a"])
    with pytest.raises(LokiError, match="loki prompt") as error:
        project.client.inject("late")
    assert error.value.exit_code == 3
    assert project.client.stop().status == "completed"


def test_pause_freezes_every_process_and_its_time_does_not_count(project):
    project.setenv(LOKI_IDLE_TIMEOUT="2", LOKI_TASK_TIMEOUT="2")
    project.agent(f"{STUBBORN} await go; {WRITE_OWN_FILE}")
    project.start(["a"], attempts=1, timeout=2.5)
    project.marked("beat")
    assert project.client.pause().status == "paused"
    assert "already" in project.client.pause().message
    agents = project.processes("LOKI_TASK_ID")
    assert agents
    until(lambda: all(each.status() in (psutil.STATUS_STOPPED, psutil.STATUS_DISK_SLEEP) for each in agents))
    assert "paused" in project.client.inject("while paused", wait=True).message
    project.mark("go")
    beats = (project.scratch / "beat").read_text()
    time.sleep(2.6)  # longer than each timeout
    assert (project.scratch / "beat").read_text() == beats
    assert project.client.resume().launched is False
    status = project.client.wait()
    assert (status.session.exit_code, status.warnings) == (0, [])


def test_drain_lets_running_tasks_land_and_starts_no_more(project):
    project.agent(f"mark $name; await go; {WRITE_OWN_FILE}")
    project.start(["a", "b"], jobs=1)
    project.marked("a")
    project.client.pause(drain=True)
    project.mark("go")
    until(lambda: project.statuses() == {"a": "completed", "b": "queued"})
    assert project.client.status().session.status == "paused" and not project.prompts("b")
    project.client.resume()
    assert project.client.wait().tasks.completed == 2


@pytest.mark.exhaustive
@pytest.mark.parametrize("paused", [False, True])
def test_stop_ends_every_process_and_keeps_the_work(project, paused):
    begin = STUBBORN if paused else "mark up;"
    project.agent(f"case $TURN in 1) echo half > half.txt; {begin} await never;; esac; {WRITE_OWN_FILE}")
    project.start(["a"])
    project.marked("up")
    if paused:
        project.client.pause()
    assert project.client.stop().status == "stopped"
    assert not project.processes("LOKI_TASK_ID")
    assert project.client.status().session.exit_code == 130
    assert project.git("show", f"{project.client.task('a').work_ref}:half.txt") == "half"

    assert "loki resume" in project.client.inject("while stopped").message
    assert project.resume().session.exit_code == 0
    assert project.show("half.txt") == "half" and project.client.task("a").attempts == 1
    assert "while stopped" in project.prompts("a")[1]


def test_the_timeout_stops_the_session_and_a_resume_is_not_held_to_it(project):
    project.agent(f"await go; {WRITE_OWN_FILE}")
    session = project.run(["a"], timeout=0.3).session
    assert (session.status, session.exit_code) == ("stopped", 5) and "timeout" in session.reason
    project.agent(f"sleep 0.4; {WRITE_OWN_FILE}")
    assert project.resume().session.exit_code == 0


def test_a_question_parks_one_task_until_it_is_answered(project):
    project.agent(f"""
        if [ $name = a ] && ! grep -q 'A: blue' $PROMPT; then touch begun; echo '**QUESTION:** Which colour?'; exit; fi
        {WRITE_OWN_FILE}""")
    session = project.run(["a", "b", {"id": "c", "dependsOn": ["a"]}]).session
    assert (session.status, session.exit_code) == ("stopped", 6) and "Which colour?" in session.reason
    assert project.statuses() == {"a": "pending", "b": "completed", "c": "pending"}
    project.client.inject("blue", task_id="a")
    assert project.resume().session.exit_code == 0
    assert "begun" in project.files() and project.client.task("a").attempts == 1
    assert "blue" not in project.prompts("c")[0]


def test_answer_retry_skip_and_edit_on_a_live_session(project):
    project.agent(f"""
        case $name.$TURN in
          stuck.*) mark stuck; await never;;
          asks.1) echo 'QUESTION: Sure?'; exit;;
          fails.1) exit 1;;
        esac; {WRITE_OWN_FILE}""")
    project.start(["stuck", "asks", "fails", {"id": "later", "dependsOn": ["stuck"]}], attempts=1)
    until(lambda: project.client.task("asks").question and project.statuses()["fails"] == "failed")
    project.client.inject("yes", task_id="asks")
    project.client.retry()
    with pytest.raises(LokiError, match="cycle"):
        project.client.edit_task("later", depends_on=["later"])
    project.client.edit_task("later", title="Do it differently")
    until(lambda: project.client.status().tasks.completed == 2)
    assert [use.agent for use in project.client.status(processes=True).agents.processes] == ["stuck"]
    project.client.skip("stuck")
    assert project.client.wait().session.exit_code == 0
    assert sorted(project.landed()) == ["asks", "fails", "later"]
    assert "Do it differently" in project.prompts("later")[0]


def test_a_second_start_is_refused(project):
    project.agent("mark up; await never")
    first = project.start(["a"])
    with pytest.raises(LokiError) as error:
        project.start(["a"])
    assert error.value.code == "SESSION_ALREADY_RUNNING"
    project.client.stop()
    with pytest.raises(LokiError, match=r"loki resume.*--new"):
        project.start(["a"])
    project.agent(WRITE_OWN_FILE)
    second = project.run(["a"], new=True).session
    assert [session.id for session in project.client.sessions()] == [second.id, first.session_id]
    assert project.client.status(first.session_id[:7]).session.status == "stopped"


@pytest.mark.slow
def test_a_turn_for_a_note_that_is_cut_short_is_taken_up_again(project):
    project.agent(f"""[ $TURN = 2 ] && mark thinking && sleep 600
        grep -q Postgres $PROMPT && echo pg > db.txt; {WRITE_OWN_FILE}""")
    project.start([{"id": "a", "check": f'ls a.txt || exit; touch "$SCRATCH/checking"; {wait_for("go")}'}])
    project.marked("checking")
    project.client.inject("use Postgres")
    project.mark("go")
    project.marked("thinking")
    until(lambda: project.client.status().notes[0].receipts == {"a": "delivered"}, 10)
    project.client.stop()
    project.resume()
    assert "db.txt" in project.files(), project.statuses()


def test_a_hint_reopens_a_failed_task_and_a_loose_note_answers_no_question(project):
    project.agent(f"[ $name = asks ] && echo 'QUESTION: Sure?' || {{ grep -q hint $PROMPT && {WRITE_OWN_FILE}; }}")
    project.run(["fails", "asks"], attempts=1)
    assert "--task asks" in project.client.inject("yes").message
    project.client.inject("a hint", task_id="fails")
    assert project.statuses() == {"fails": "queued", "asks": "pending"}
    with pytest.raises(LokiError, match="Did you mean `fails`"):
        project.client.task("fai")


def test_resuming_a_completed_session_changes_nothing(project):
    before = project.run(["a"])
    assert before.session.status == "completed"
    assert project.resume() == before


@pytest.mark.slow
def test_time_stopped_or_frozen_is_no_working_time(project):
    project.agent(f"mark up$TURN; await go; {WRITE_OWN_FILE}")
    project.start(["a"])
    project.marked("up1")
    project.client.pause()
    assert project.client.task("a").spans[-1].end
    project.client.resume()
    project.client.stop()
    project.mark("go")
    for spans in (project.resume().session.spans, project.client.task("a").spans):
        moments = [moment for span in spans for moment in (span.start, span.end)]
        assert len(spans) == 3 and moments == sorted(moments)
