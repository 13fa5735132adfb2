"""SIGKILL at random moments over random task graphs. `pytest tests/e2e/test_chaos.py --chaos 200` is the long run."""

import os
import random
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from loki import LokiError
from loki.store import lock
from loki.store.home import RepoSessions
from tests.kit.project import until

CHECK = "! ls bad-* 2>/dev/null && ! grep -n '^[<=>]' shared.txt"
# It may be interrupted after any line, so it works out what is left to do from the files.
AGENT = """
    case $name in apply-*) echo 'NO CHANGE NEEDED: the note asks for nothing'; exit;; esac
    sed -i '/^[<=>]/d' shared.txt
    case $name in *shared*)  # additions merge by themselves, and edits to one line need an agent
        { grep -v '^[<=>]' line.txt; echo $name; } | xargs -n 1 | sort -u | xargs > line.new; mv line.new line.txt;;
    esac
    echo $name > $name.txt
    sleep 0.0$(($$ % 6))
    case $name in *shared*) grep -qx $name shared.txt || echo $name >> shared.txt;; esac
    case $name.$LOKI_ATTEMPT in *red*.1) touch bad-$name;; *) rm -f bad-$name;; esac
    grep -o 'note [0-9]*!' $PROMPT > $name.heard; true
"""


def pytest_generate_tests(metafunc):
    wanted = metafunc.config.getoption("--chaos")
    usual = [pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(4)]
    metafunc.parametrize("seed", range(wanted) if wanted else usual)


def die_while_starting(project, dice, *command):
    """The kill falls in bootstrap or recovery, or just after."""
    shelf = RepoSessions.of(project.root / ".git")
    with project.popen(*command, "--detach", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as caller:
        until(lambda: lock.is_held(shelf.start_lock) or caller.poll() is not None, step=0.001)
        time.sleep(dice.uniform(0, 0.08))
        with suppress(psutil.Error):
            for guard in psutil.Process(caller.pid).children():
                for supervisor in guard.children():
                    supervisor.kill()
    if project.client.sessions():
        project.client.stop()  # in case it got away
    until(lambda: not project.processes())


def test_every_task_lands_exactly_once(project, seed):
    dice = random.Random(seed)
    project.commit({"shared.txt": "start\n", "line.txt": "start\n"})
    project.write({"main.py": "uncommitted\n", ".env": "untracked\n"})
    checkout = project.git("status", "--porcelain"), project.git("rev-parse", "HEAD"), project.git("diff")
    ids = [f"t{n}{dice.choice(['', '-shared'])}{dice.choice(['', '', '-red'])}" for n in range(dice.randint(5, 10))]
    tasks = [{"id": id, "dependsOn": [each for each in ids[:n] if dice.random() < 0.2]} for n, id in enumerate(ids)]
    project.agent(AGENT)
    client, bound = project.client, {}

    if seed % 4 == 1:
        die_while_starting(project, dice, "start", project.task_file(tasks), "--check", CHECK, "--no-review")
    if client.sessions():
        client.resume()
    else:
        project.start(tasks, checks=[CHECK], jobs=dice.randint(2, 5))
    for kill in range(dice.randint(1, 3)):
        pid = client.status().session.pid
        time.sleep(dice.uniform(0, 0.35))
        with suppress(LokiError):  # it may have completed
            client.inject(f"note {kill}!")
            bound[f"note {kill}!"] = set(ids) - set(project.landed())
        time.sleep(dice.uniform(0, 0.1))
        with suppress(ProcessLookupError, TypeError):
            os.kill(pid, signal.SIGKILL)
        until(lambda: not project.processes())
        if seed % 4 == 2:
            die_while_starting(project, dice, "resume")
        client.resume()
    status = client.wait()

    assert status.session.exit_code == 0, status.session.reason
    assert sorted(project.landed()) == sorted(ids)
    for file in ("shared.txt", "line.txt"):
        assert sorted(project.show(file).split()) == sorted(["start", *(id for id in ids if "shared" in id)])
    for commit in project.git("rev-list", project.branch, "^main").split():
        assert "bad-" not in project.git("ls-tree", commit) and "<<<" not in project.git("show", f"{commit}:shared.txt")
    assert [note.text for note in status.notes] == list(bound)
    for note, unlanded in bound.items():
        assert all(note in project.show(f"{id}.heard") for id in unlanded)
    until(lambda: not project.processes())
    assert (project.git("status", "--porcelain"), project.git("rev-parse", "HEAD"), project.git("diff")) == checkout
