"""Sessions driven over HTTP, from start to merge."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from loki.contract.operations import OPERATIONS
from tests.kit.project import WRITE_OWN_FILE, until
from tests.kit.pulls import Forge
from tests.server.rig import EXPERIMENTAL, Server


@pytest.fixture
def forge(project):
    with Forge(project) as server:
        yield server


@pytest.mark.slow
def test_every_route(forge, server, project):
    project.agent(f"case $name.$TURN in a.1) mark a; await go;; b.1 | c/1.*) exit 1;; esac; {WRITE_OWN_FILE}")
    tasks = [{"id": "a"}, {"id": "b"}, {"id": "c/1"}, {"id": "d", "dependsOn": ["a"]}]
    requirements = [{"id": "R1", "text": "It works.", "tasks": ["a"]}]
    plan = {"requirements": requirements, "tasks": [{"title": "Do it", **each} for each in tasks]}
    project.commit({"PRD.md": json.dumps(plan)})
    project.scratch.joinpath("prompts/c").mkdir()
    nothing = server.get("/api/session")
    assert nothing["session"] is None and nothing["contextPreview"] == {"messageCount": 0, "lastRole": None}
    assert server.post("/api/reset") == nothing and server.events() == []
    dry = server.post("/api/sessions", {"options": {"dryRun": True}})
    assert len(dry["preview"]["tasks"]) == len(server.post("/api/preview")["tasks"]) == 4
    assert server.get("/api/sessions") == [] and server.get("/health")["activeSession"] is None

    id = server.post("/api/sessions")["sessionId"]
    one = f"/api/sessions/{id}"
    until(lambda: project.statuses() == {"a": "running", "b": "failed", "c/1": "failed", "d": "pending"})
    project.marked("a")
    assert server.get("/health")["activeSession"] == server.get("/api/sessions/latest")["session"]["id"] == id
    assert [task["id"] for task in server.get(f"{one}/tasks?status=failed")] == ["b", "c/1"]
    assert server.get(f"{one}/tasks/c%2F1")["status"] == "failed"
    assert server.get(f"{one}/tasks/e", status=404)["code"] == "TASK_NOT_FOUND"
    assert server.post(f"{one}/merge", status=409)["code"] == "CONFLICT"

    assert "`processes` is experimental" in server.get(f"{one}?processes=true", status=403)["error"]
    assert server.get(f"{one}?processes=true", headers=EXPERIMENTAL)["agents"]["processes"][0]["agent"] == "a"
    server.call("PATCH", f"{one}/tasks/d", {"title": "Refused"}, status=403)
    server.call("PATCH", f"{one}/tasks/d", {"description": "Edited"}, headers=EXPERIMENTAL)

    server.post(f"{one}/input", {"sessionId": "other", "input": "refused"}, status=400)
    server.post(f"/api/sessions/{id[:4]}/input", {"sessionId": id, "input": "first", "context": "why"})
    assert server.post(f"{one}/input", {"input": "second"})["note"]["receipts"] == {"a": "queued"}
    assert "second" in server.get(f"{one}/context")["prompt"]
    server.post(f"{one}/retry", {"taskId": "b", "check": "true"}, status=400)
    server.post(f"{one}/retry", {"taskId": "b"})
    server.post(f"{one}/skip", {"taskId": "c/1"})
    assert [server.post(f"{one}/{verb}")["status"] for verb in ("pause", "resume", "stop")] == [
        "paused",
        "running",
        "stopped",
    ]
    assert server.post(f"{one}/resume")["launched"]
    assert server.get(f"{one}/wait")["tasks"]["completed"] == 3
    (told,) = project.prompts("d")
    assert "Edited" in told and "first" in told and "refused" not in told.lower().split()

    assert len(server.get(f"{one}/overview")["tasks"]) == len(server.get(f"{one}/report")["tasks"]) == 4
    assert any("Wrote d.txt" in line for line in server.get(f"{one}/logs?taskId=d"))
    assert len(server.get(f"{one}/logs?tail=2")) == 2 and "d.txt" in server.get(f"{one}/diff")["patch"]
    summary = server.get(f"{one}/diff?taskId=d&statOnly=true")
    assert "d.txt" in summary["stat"] and "1 file changed" in summary["stat"] and summary["patch"] == ""
    assert "Accepted R1" in server.post(f"{one}/accept", {"id": "R1"})["message"]
    project.commit({"later.txt": ""})
    assert server.post(f"{one}/verify")["commit"] == project.git("rev-parse", project.branch)
    assert "now builds on main" in server.post(f"{one}/sync")["message"]
    project.git("push", "-q")
    assert server.post(f"{one}/pr", {"draft": True})["url"] == forge.pull["html_url"] and forge.pull["draft"]
    server.post(f"{one}/merge")
    assert (project.root / "d.txt").exists()

    server.post("/api/prompt", {"text": " \n"}, status=400)
    view = server.post("/api/prompt", {"text": "one more thing"})
    assert view == server.get("/api/session") and view["events"][-1]["type"] == "session:completed"
    assert view["contextPreview"] == {"messageCount": len(view["messages"]), "lastRole": "assistant"}
    assert server.post("/api/reset")["messages"] == []
    assert server.post(f"{one}/undo", {"taskId": "d"})["taskId"] == "undo-d"
    server.get(f"{one}/wait")
    assert "d.txt" not in project.files()
    server.post("/api/prompt", {"text": "and another", "options": {"approve": True}})
    assert [task["title"] for task in server.get(f"{one}/plan")["tasks"]] == ["and another"]
    assert server.post(f"{one}/approve")["launched"]
    assert server.get(f"{one}/wait")["session"]["status"] == "completed"
    assert server.post(f"{one}/clean")["cleaned"] == [id]
    assert server.answered == {operation.id for operation in OPERATIONS}


@pytest.mark.slow
def test_prompts_at_once_join_one_run_and_those_who_wait_starve_nobody(server, project):
    project.agent(f"await go; {WRITE_OWN_FILE}")
    with ThreadPoolExecutor(3) as pool:
        try:
            prompts = [pool.submit(server.post, "/api/prompt", {"text": f"Add {n}"}) for n in range(3)]
            until(lambda: [each["taskCount"] for each in server.get("/api/sessions")] == [3])
            waiting = [server.raw("GET /api/sessions/latest/wait") for _ in range(60)]
            assert server.post("/api/sessions/latest/input", {"input": "still here"})["status"] == "running"
            assert not any(each.done() for each in prompts)
        finally:
            project.mark("go")
    assert [each.result()["session"]["completedTasks"] for each in prompts] == [3, 3, 3]
    for connection in waiting:
        with connection:
            assert connection.recv(12) == b"HTTP/1.1 200"


def test_the_server_leaves_promptly_and_the_session_goes_on(server, project):
    project.agent(f"mark up; await go; {WRITE_OWN_FILE}")
    id = project.start(["a"]).session_id
    project.marked("up")
    with server.raw(f"GET /api/sessions/{id}/wait") as waiting, server.stream() as messages:
        first = next(each for each in messages if each.event)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(10) == 130 and server.process.stdout.read() == ""
        assert b"SERVER_STOPPING" in waiting.makefile("rb").read()
        last = [first, *messages][-1]
    project.mark("go")
    with Server(project) as again:
        assert again.token == server.token and server.token_file.stat().st_mode & 0o777 == 0o600
        assert again.get(f"/api/sessions/{id}/wait")["session"]["status"] == "completed"
        later = [each.event["id"] for each in again.events(last=last.id)]
        assert later == [event.id for event in project.client.events(after=last.event["id"])] != []


def test_the_sessions_of_a_moved_repository_are_found(project):
    id = project.run(["a"]).session.id
    project.root = project.root.rename(project.folder / "moved")
    with Server(project) as server:
        assert server.get(f"/api/sessions/{id}")["session"]["repository"] == str(project.root)
