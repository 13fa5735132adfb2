"""What goes wrong in one task, one request or one folder does not take the session with it."""

import errno
import json
import os
import shutil
import socket
from pathlib import Path

import pytest

import loki
from loki import Client, LokiError
from loki.contract.requests import LocalOptions
from loki.store.failures import as_user_error
from tests.kit.project import WRITE_OWN_FILE, reviewer, until

PLAN = json.dumps({"tasks": [{"id": "a", "title": "A"}]})


def test_files_that_git_refuses_fail_one_task_and_leave_every_command_working(project):
    project.agent(f"""
        if [ $name = bad ]; then
            echo '*.ps1 text working-tree-encoding=UTF-16' > .gitattributes; echo 'Write-Host hi' > build.ps1; exit
        fi
        await go; {WRITE_OWN_FILE}""")
    project.start(["bad", "good"], attempts=1)
    until(lambda: project.statuses()["bad"] == "failed")
    project.mark("go")
    assert project.client.wait().session.exit_code == 1
    assert project.statuses() == {"bad": "failed", "good": "completed"}
    assert "build.ps1" in project.client.task("bad").error
    assert project.resume().session.reason.startswith("Task bad did not land")
    project.client.skip("bad")
    assert project.resume().session.exit_code == 0
    assert project.client.clean().cleaned
    assert project.git("show", f"{project.client.task('bad').work_ref}:build.ps1") == "Write-Host hi"


def test_an_error_of_git_in_one_task_is_that_tasks_alone(project):
    project.agent(f"mark $name; await go; {WRITE_OWN_FILE}")
    session_id = project.start(["bad", "good"]).session_id
    project.marked("bad", "good")
    project.git("update-ref", f"refs/loki/{session_id}/bad/in-the-way", "HEAD")
    project.mark("go")
    assert project.client.wait().session.exit_code == 1
    assert project.statuses() == {"bad": "failed", "good": "completed"}
    assert project.client.task("bad").history[-1].outcome == "broke"

    project.git("update-ref", "-d", f"refs/loki/{session_id}/bad/in-the-way")
    assert project.resume().session.exit_code == 0
    assert project.show("bad.txt") == "bad"


@pytest.mark.slow
def test_the_fence_is_off_for_one_run_only_and_status_and_report_say_so(project):
    outside = project.home / "written"
    project.agent(f"touch {outside}.$name; {WRITE_OWN_FILE}")
    assert not project.run(["a"], sandbox=False, merge=True).fenced
    assert "fence is off" in project.loki("status").stdout
    assert "fence is off" in project.loki("report").stdout

    project.client.prompt("More")
    status = project.client.wait()
    assert (status.fenced, status.session.exit_code) == (True, 0)
    assert [path.suffix for path in project.home.glob("written.*")] == [".a"]


def ask(project, line):
    [path] = (project.home / "loki/run").iterdir()
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
        folder = os.open(path.parent, os.O_RDONLY)
        connection.connect(f"/proc/self/fd/{folder}/{path.name}" if os.path.isdir("/proc/self") else str(path))
        os.close(folder)
        connection.sendall(line.encode() + b"\n")
        return json.loads(replies.readline())


def test_a_request_that_is_not_valid_is_refused_and_the_session_goes_on(project):
    project.agent(f"mark up; await go; {WRITE_OWN_FILE}")
    project.start(["a", {"id": "b", "dependsOn": ["a"]}])
    project.marked("up")
    edit = {"version": 1, "request": "EditTaskRequest", "params": {"taskId": "b"}}
    for message, cause in [
        ({**edit, "params": {"taskId": "b", "colour": "red"}}, "unknown key `colour`"),
        ({**edit, "params": {"taskId": "b", "priority": "high"}}, "`priority`"),
        ({**edit, "request": "Settings"}, "knows no request"),
        ({**edit, "version": 2}, "version 1, not 2"),
        (["skip", {"task_id": "b"}], "cannot read"),
    ]:
        assert cause in ask(project, json.dumps(message))["error"][1]
    assert "cannot read" in ask(project, "{")["error"][1]
    with pytest.raises(LokiError, match="`priority`"):
        project.client.edit_task("b", priority="high")
    assert ask(project, json.dumps(edit))["result"]["message"] == "Edited b."
    project.mark("go")
    assert project.client.wait().session.exit_code == 0


@pytest.mark.slow
def test_a_run_outlives_the_package_that_it_was_started_from(project):
    """The run goes on to a note, a conflict, a red check, a mended plan, a review, a gap and a merge."""
    installed = project.folder / "site"
    shutil.copytree(Path(loki.__file__).parent, installed / "loki")
    project.agent(f"""
        [ $name = planner ] && {{ echo '{PLAN}'; exit; }}; {reviewer("test -e gap-1.txt")}
        mark $name; await go; [ $name = c ] && [ ! -e "$SCRATCH/fixed" ] && exit
        case $name in a|b) grep -v '^[<=>]' same.txt > new; echo $name >> new; mv new same.txt;; esac
        {WRITE_OWN_FILE}""")
    tasks = project.task_file(["a", "b", "c"])
    env = {**project.env, "PYTHONPATH": str(installed)}
    assert project.loki("start", tasks, "--detach", "--merge", "--check", "test ! -e x", env=env).returncode == 0
    project.marked("a", "b", "c")
    shutil.rmtree(installed)
    project.client.pause()
    project.client.resume()
    project.client.inject("Mind this")
    project.mark("go")
    until(lambda: project.prompts("planner"))
    project.client.skip("c")
    session = project.client.wait().session
    assert session.exit_code == 0, session.reason
    assert set((project.root / "same.txt").read_text().split()) == {"a", "b"}


@pytest.mark.slow
def test_skipping_a_repair_waives_a_check_with_results_per_test(project):
    tests = "import os\ndef test_old(): assert False\ndef test_fresh(): assert 'fresh' not in os.getcwd()\n"
    project.commit({"test_it.py": tests})
    project.agent(f"[ $name = a ] || {{ echo 'QUESTION: How?'; exit; }}; {WRITE_OWN_FILE}")
    assert project.run(["a"], checks=["pytest -q"]).session.exit_code == 6
    project.client.skip("repair-1")
    status = project.resume()
    assert (status.session.exit_code, list(project.statuses())) == (0, ["a", "repair-1"])
    assert any("you skipped its repair" in warning for warning in status.warnings)


def test_a_plan_survives_a_drain(project):
    project.write({"prd.md": "An app."})
    project.agent(f"mark up; await go; echo '{PLAN}'")

    def drain(started):
        project.marked("up")
        project.client.pause(drain=True)
        project.mark("go")

    project.client.plan("prd.md", "tasks.yaml", on_start=drain)
    assert "title: A" in (project.root / "tasks.yaml").read_text()


WATCH_THE_LOOP = """
import asyncio, os, sys, traceback

def watch(event, arguments):
    if event in ("shutil.rmtree", "shutil.copyfile", "shutil.copytree", "subprocess.Popen", "os.walk", "os.rename"):
        if asyncio._get_running_loop():
            with open(os.environ["SCRATCH"] + "/on-the-loop", "a") as log:
                log.write(f"{event} {arguments} {traceback.format_stack()[-4:-1]}\\n")

if "loki.supervisor" in sys.orig_argv:
    open(os.environ["SCRATCH"] + "/on-the-loop", "a").close()
    sys.addaudithook(watch)
"""


@pytest.mark.slow
def test_no_deletion_copy_save_or_program_runs_on_the_event_loop(project):
    (project.folder / "sitecustomize.py").write_text(WATCH_THE_LOOP)
    project.setenv(PYTHONPATH=str(project.folder), LOKI_PROVIDER="custom")
    project.commit({".gitignore": "build/\n"})
    project.agent(f"{reviewer('true')}; mkdir -p build; touch build/$name; {WRITE_OWN_FILE}")
    options = {"setup": "mkdir -p deps", "checks": ["true"], "review": True, "merge": True}
    assert project.run(["a", "b"], **options).session.exit_code == 0
    project.client.prompt("More", options=LocalOptions(merge=True))
    assert project.client.wait().session.exit_code == 0
    assert (project.scratch / "on-the-loop").read_text() == ""


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (OSError(errno.EMFILE, "Too many open files"), "ulimit -n"),
        (BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable"), "ulimit -u"),
        (RuntimeError("can't start new thread"), "ulimit -u"),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), "out of memory"),
        (PermissionError(errno.EACCES, "Permission denied", "/some/file"), "permissions"),
    ],
)
def test_a_refusal_of_the_system_is_named_and_logged(empty, error, words):
    shown = as_user_error(error)
    assert (shown.exit_code, words in str(shown), "disk" in str(shown)) == (1, True, False)
    assert str(error) in (empty.home / "loki/errors.log").read_text()


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 5000 + "]" * 5000, "[" + ".".join("a" * 5000) + "]"], ids=["list", "table"]
)
def test_deeply_nested_settings_are_refused(project, text):
    project.write({"loki.toml": text})
    with pytest.raises(LokiError, match=r"loki\.toml") as refusal:
        project.start(["a"])
    assert refusal.value.exit_code == 2


def test_hints_quote_ids(project):
    project.agent("[ \"$name\" = 'it asks' ] && echo 'QUESTION: Which?'; true")
    session = project.run(["it fails", "it asks"], attempts=1).session
    assert "`loki skip 'it fails'`" in session.next_step
    assert "--task 'it asks'" in session.next_step
    assert "`--task 'it asks'`" in project.client.inject("Mind this").message


def test_a_session_follows_its_repository_to_a_new_place(project):
    project.agent(f"{WRITE_OWN_FILE}; [ $name.$TURN != b.1 ] || {{ echo half > half.txt; mark up; sleep 600; }}")
    session_id = project.start(["a", {"id": "b", "dependsOn": ["a"]}]).session_id
    project.marked("up")
    os.kill(project.client.status().session.pid, 9)
    until(lambda: not project.processes())
    project.root = project.root.rename(project.folder / "renamed")

    assert project.client.status().session.repository == str(project.root)
    assert project.resume().session.exit_code == 0
    project.client.merge()
    assert (project.root / "half.txt").read_text() == "half\n"
    assert project.client.clean().cleaned == [session_id]


def test_a_session_is_found_merged_and_cleaned_in_a_new_clone(project):
    session_id = project.run(["a"]).session.id
    clone = project.folder / "clone"
    project.git("clone", "-q", str(project.root), str(clone))
    assert Client(clone).sessions() == []  # the first repository is still there, and keeps it
    shutil.rmtree(project.root)

    client = Client(clone)
    assert [session.id for session in client.sessions()] == [session_id]
    client.merge()
    assert (clone / "a.txt").exists()
    assert client.clean().cleaned == [session_id]
    project.root = clone


def test_a_session_whose_folder_is_deleted_stops_by_itself(project):
    project.agent("mark up; sleep 600")
    project.start(["a"])
    project.marked("up")
    for folder in ("repos", "run"):
        shutil.rmtree(project.home / "loki" / folder, ignore_errors=True)
    until(lambda: not project.processes())
