"""One task's diff, and output that is too large to hold."""

import json
import subprocess
import sys

import pytest

from loki.repository.changes import LARGEST_TEXT_BYTES
from tests.kit.project import WRITE_OWN_FILE

MEGABYTE = 1024 * 1024
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def test_a_tasks_diff_is_its_commit_or_its_saved_work(project, loki):
    tasks = ["a", {"id": "b", "dependsOn": ["a"]}, {"id": "red", "check": "false", "dependsOn": ["b"]}]
    project.run([*tasks, {"id": "not run", "dependsOn": ["red"]}], attempts=1)
    for name in ("a", "b", "red"):
        patch = loki("diff", name).stdout
        assert patch.count("diff --git") == 1 and f"+++ b/{name}.txt" in patch
        assert project.client.diff(task_id=name).patch == patch == project.client.patch(task_id=name).decode()
    assert "red.txt" not in loki("diff").stdout

    summary = loki("diff", "b", "--stat", "--json").json
    assert (summary["base"], summary["tip"]) == (project.client.task("a").commit, project.client.task("b").commit)
    assert "1 file changed" in summary["stat"] and summary["patch"] == ""
    empty = loki("diff", "not run")
    assert (empty.returncode, empty.stdout) == (0, "") and "`loki tasks 'not run'`" in empty.stderr
    assert loki("diff", "rad", "--json").json["code"] == "TASK_NOT_FOUND"


def test_a_passing_setup_stays_out_of_the_tasks_log_and_a_failing_one_does_not(project, loki):
    project.agent(f"[ $name = b ] && echo x > package.json; {WRITE_OWN_FILE}")
    setup = "printf 'fetched %s\\n' packages; test ! -e package.json"
    project.run(["a", {"id": "b", "dependsOn": ["a"]}], setup=setup, attempts=1)
    assert project.statuses() == {"a": "completed", "b": "failed"}
    assert "Wrote a.txt" in loki("logs", "a").stdout and "fetched packages" not in loki("logs", "a").stdout
    assert "fetched packages" in loki("logs", "checks").stdout and "fetched packages" in loki("logs", "b").stdout
    assert json.loads(loki("logs", "-n", "0", "--json").stdout) == []


def peak_memory(project, *args):
    """The most bytes that the command, or any process under it, has held."""
    argv = [sys.executable, "-c", PEAK_MEMORY, sys.executable, "-m", "loki", *args]
    return int(subprocess.run(argv, cwd=project.root, env=project.env, capture_output=True, check=True).stdout)


@pytest.mark.slow
def test_a_large_log_and_a_large_file_are_not_held_in_memory(project):
    project.run(["a"])
    text = ("12:00:00 " + "x" * 90 + "\n") * MEGABYTE
    assert len(text) > 10 * LARGEST_TEXT_BYTES
    (log,) = project.home.glob("loki/repos/**/logs/all.txt")
    log.write_text(text)
    project.git("checkout", "-q", project.branch)
    project.commit({"dump.sql": text})
    usual = peak_memory(project, "status")
    assert "dump.sql" in project.loki("diff", "--stat").stdout
    for args in (["logs", "--json"], ["diff", "--stat"], ["diff", "--stat", "--json"]):
        assert peak_memory(project, *args) < usual + 30 * MEGABYTE, args
