"""`loki` as a process: its streams and its signals."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.cli.conftest import HELD, PIPES
from tests.kit.project import until


def start(project, *args, **how):
    project.agent(HELD)
    return project.popen("start", project.task_file(["a"]), "--no-review", *args, **{**PIPES, **how})


def status(project):
    return project.client.status().session.status


@pytest.mark.exhaustive
@pytest.mark.parametrize(("number", "args"), [(signal.SIGINT, ["--json"]), (signal.SIGTERM, [])])
def test_a_signal_stops_the_session_even_when_it_comes_twice(project, number, args):
    with start(project, *args) as process:
        project.marked("a")
        process.send_signal(number)
        assert any("Stopping" in line for line in process.stderr)
        process.send_signal(number)
        stdout = process.stdout.read()
    assert (process.returncode, status(project)) == (130, "stopped")
    assert json.loads(stdout)["session"]["status"] == "stopped" if args else "loki resume" in stdout


WRAPPED = "try: signal.raise_signal(signal.SIGINT)\n    except KeyboardInterrupt: raise RuntimeError from None"
DROPPED = "weakref.finalize(set(), signal.raise_signal, signal.SIGINT); time.sleep(60)"


@pytest.mark.exhaustive
@pytest.mark.parametrize("body", [WRAPPED, DROPPED], ids=["wrapped", "dropped"])
def test_an_interrupt_that_a_library_wraps_or_python_drops_still_stops_the_session(project, body):
    project.agent(HELD)
    program = f"""import signal, time, weakref, loki, loki.__main__
def events(*_, **__):
    {body}
loki.Client.events = events
loki.__main__.main()"""
    argv = [sys.executable, "-c", program, "start", project.task_file(["a"])]
    done = subprocess.run(argv, cwd=project.root, env=project.env, **PIPES)
    assert (done.returncode, status(project)) == (130, "stopped"), done.stderr


@pytest.mark.exhaustive
@pytest.mark.parametrize(("number", "then"), [(signal.SIGTERM, "stopped"), (signal.SIGHUP, "running")])
def test_a_signal_during_the_launch(project, number, then):
    project.agent(HELD)
    os.mkfifo(spec := project.folder / "spec.json")
    with project.popen("start", str(spec), "--no-review", **PIPES) as process:
        with open(spec, "w") as file:  # it opens once the client is reading
            process.send_signal(number)
            file.write('{"tasks": [{"id": "a", "title": "A"}]}')
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if then == "stopped" else 129)
    until(lambda: project.client.sessions() and status(project) == then)


def test_with_a_closed_pipe_it_waits_and_exits_with_the_sessions_code(project):
    with start(project, stdin=subprocess.PIPE) as process:  # stdin stays open and silent
        process.stdout.close()
        project.marked("a")
        assert process.poll() is None
        project.mark("go")
        assert (process.stderr.read(), process.wait()) == ("", 0)


def test_a_piped_run_reads_stdin_and_never_loads_rich(project):
    env = {**project.env, "PYTHONPROFILEIMPORTTIME": "1"}
    done = project.loki("start", "-", "--no-review", input='{"tasks": [{"title": "Café"}]}', env=env)
    assert done.returncode == 0 and "Café" in done.stdout
    assert " typer\n" in done.stderr and " rich" not in done.stderr


def test_watchers_print_changes_and_ctrl_c_only_leaves(project):
    project.agent(HELD)
    project.start(["a"])
    project.marked("a")
    with project.popen("logs", "-f", **PIPES) as logs, project.popen("status", "-w", "--json", **PIPES) as watch:
        first = watch.stdout.readline()
        assert logs.stdout.readline()
        logs.send_signal(signal.SIGINT)
        assert (logs.wait(), logs.stderr.read(), status(project)) == (130, "", "running")
        project.mark("go")
        lines = [first, *watch.stdout]
    assert watch.returncode == 0 and len(set(lines)) == len(lines)
    assert json.loads(lines[-1])["session"]["status"] == "completed"
