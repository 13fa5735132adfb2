"""What every `--json` command really prints validates against the exported schemas."""

import json
from unittest import mock

import pytest

from loki.cli import app, table
from tests.contract.exported import validate
from tests.kit.project import WRITE_OWN_FILE, until

ELSEWHERE = {"pr", "serve", "demo"}
"""`serve` is validated whenever a test starts one. `demo` is slow, and prints through the same code as `start`."""
OWN_PROCESS = {"start", "resume", "prompt", "plan"}


@pytest.mark.slow
def test_every_command(project, capsys, monkeypatch):
    monkeypatch.chdir(project.root)
    project.configure("review = false\nattempts = 1")
    project.agent(f"case $name.$TURN in a.1) mark a; await go;; b.1 | c.*) exit 1;; esac; {WRITE_OWN_FILE}")
    spec = project.task_file(["a", "b", "c"], checks=["true"], requirements=[{"id": "R1", "text": "Works."}])
    seen = set()

    def check(type, *args, lines=False):
        if args[0] in OWN_PROCESS:
            printed = project.loki(*args, "--json").stdout
        else:
            with mock.patch("signal.signal"):
                app.run([*args, "--json"])
            printed = capsys.readouterr().out
        validate([*map(json.loads, printed.splitlines())] if lines else json.loads(printed), type)
        seen.add(args[0])

    check("ApiError", "status")
    check("Preview", "start", spec, "--dry-run")
    check("TaskFile", "plan", spec, "-o", str(project.folder / "plan.json"))
    check("StartSessionResponse", "start", spec, "--detach", "--new")
    until(lambda: project.statuses() == {"a": "running", "b": "failed", "c": "failed"})
    check("SessionStatusResponse", "status")
    check("HealthResponse", "health")
    check("InjectInputResponse", "inject", "a note")
    check("ContextResponse", "context")
    for args in (["retry", "b"], ["skip", "c"], ["pause"], ["stop"]):
        check("ActionResponse", *args)
    check("SessionStatusResponse", "resume")
    check("SessionStatusResponse", "prompt", "more")
    check("SessionStatusResponse", "wait")
    check("SessionStatusResponse[]", "status", "--watch", lines=True)
    check("Task[]", "tasks")
    check("Task", "tasks", "b")
    check("string[]", "logs")
    check("Event[]", "events", lines=True)
    check("Session[]", "list")
    check("Report", "report")
    check("ActionResponse", "accept", "R1")
    check("VerifyResponse", "verify")
    check("DiffResponse", "diff")
    check("UndoResponse", "undo", "a", "--dry-run")
    check("SessionStatusResponse", "undo", "a")
    check("SessionStatusResponse", "prompt", "still more", "--approve")
    check("PendingPlan", "approve", "--dry-run")
    check("StartSessionResponse", "approve")
    project.client.wait()
    check("ActionResponse", "sync")
    check("ActionResponse", "merge")
    check("ActionResponse", "reset")
    check("CleanResponse", "clean")
    check("InitResponse", "init")
    check("ExportResponse", "schema", "json", "--out", "schemas")
    with_json = {name for name in table.COMMANDS if any("--json" in each.opts for each in table.build(name).params)}
    assert with_json - ELSEWHERE == seen
