"""What the server refuses, and how it says so. One server takes all of it."""

import json
import os
import subprocess
import sys

import pytest

from loki import Client
from loki.contract.operations import OPERATIONS
from loki.contract.session import AgentSummary
from loki.gateway.messages import Caller
from loki.server import wire
from tests.kit.project import Project, replaced_environment
from tests.server.rig import EXPERIMENTAL, Server

DASHBOARD = "http://localhost:5173"


@pytest.fixture(scope="module")
def server(tmp_path_factory, tools):
    with replaced_environment(Project(tmp_path_factory.mktemp("refusals").resolve(), tools)) as project:
        project.commit({"spec.md": "Build it."})
        project.setenv(LOKI_API_TOKEN="the-users-own-token")
        (project.bin / "claude").write_text('#!/bin/sh\necho "$@" >> "$SCRATCH/probes"; exit 1\n')
        (project.bin / "claude").chmod(0o755)
        with Server(project, "--origin", f"{DASHBOARD}/") as server:
            yield server
        assert project.client.sessions() == []


def test_all_but_health_needs_the_token(server):
    assert server.token_file is None and server.url.startswith("http://127.0.0.1:")
    paths = [(each.method, each.path) for each in OPERATIONS if each.name != "health"]
    for method, path in [*paths, ("GET", "/openapi.json"), ("GET", "/nowhere")]:
        server.call(method, path, status=401, headers={"Authorization": ""})
    for wrong in (b"Bearer", b"Bearer the-users-own", b"Basic the-users-own-token", "Bearer é".encode()):
        assert server.http.get("/api/sessions", headers={"Authorization": wrong}).headers["WWW-Authenticate"]


def test_health_probes_seldom_and_tells_strangers_little(server):
    own, probes = server.get("/health"), server.project.scratch / "probes"
    before = probes.read_text()
    open_ = server.get("/health", headers={"Authorization": ""})
    assert probes.read_text() == before and open_["uptime"] > own["uptime"]
    assert own["details"] and own["tools"] and open_["details"] == open_["tools"] == []


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "example.test"}, 403),
        ({"Host": "localhost.example.test"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Origin": DASHBOARD}, 200),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_hosts_and_origins(server, headers, status):
    for path in ("/health", "/api/sessions"):
        server.get(path, headers=headers, status=status)


def test_a_browser_may_ask_first_for_an_admitted_page(server):
    asking = {"Origin": DASHBOARD, "Access-Control-Request-Method": "POST", "Authorization": ""}
    response = server.http.options("/api/sessions", headers=asking)
    assert (response.status_code, response.headers["Access-Control-Allow-Origin"]) == (200, DASHBOARD)


@pytest.mark.parametrize(
    ("request_line", "body", "status", "words"),
    [
        ("GET /nowhere", b"", 404, "no route"),
        ("DELETE /api/sessions", b"", 405, "GET, POST"),
        ("GET /api/sessions/latest", b"", 404, "no session"),
        ("GET /api/events?sessionId=", b"", 404, "no session"),
        ("GET /api/events?type=task", b"", 400, "did you mean `types`"),
        ("GET /api/events?types=tusk", b"", 400, "tusk"),
        ("GET /api/events?after=1&after=2", b"", 400, "twice"),
        ("GET /api/sessions?everywhere=true", b"", 400, "unknown key"),
        ("POST /api/sessions", b"", 400, "no prd.md"),
        ("POST /api/sessions?dryRun=true", b"", 400, "no query string"),
        ("POST /api/sessions", b"{", 400, "not JSON"),
        ("POST /api/sessions", b"\xff", 400, "not JSON"),
        ("POST /api/sessions", b"[" * 9999, 400, "not JSON"),
        ("POST /api/sessions", b"[]", 400, "not a JSON object"),
        ("POST /api/sessions", b'{"prdPath": "a\\u0000"}', 400, "no path"),
        ("POST /api/sessions", b'{"options": {"timeout": true}}', 400, "options.timeout"),
        ("POST /api/sessions", b'{"options": {"checks": ["true"]}}', 400, "options.checks"),
        ("POST /api/sessions/latest/resume", b'{"options": {"setup": "true"}}', 400, "options.setup"),
        ("POST /api/prompt", b'{"text": "a", "options": {"sandbox": false}}', 400, "options.sandbox"),
        ("POST /api/prompt", b'{"text": "\\ud800"}', 400, "not JSON"),
        ("POST /api/prompt", b'\xef\xbb\xbf{"text": ""}', 400, "blank"),
        ("POST /api/sessions", b'{"prdPath": "spec.md", "provider": "codex"}', 424, "codex"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_requests(server, request_line, body, status, words):
    assert words in server.call(*request_line.split(), content=body, status=status)["error"]


def test_a_large_body_is_refused_before_it_has_all_come(server):
    piece = b" " * (wire.MAX_BODY_BYTES // 16)
    server.post("/api/reset", content=iter([piece] * 16))
    assert server.post("/api/reset", content=piece * 17, status=413)["code"] == "BODY_TOO_LARGE"
    unfinished = b"%x\r\n%s\r\n" % (len(piece), piece) * 17
    for header, body in (("Content-Length: 9999999999", b""), ("Transfer-Encoding: chunked", unfinished)):
        with server.raw("POST /api/reset", header, body=body) as connection:
            assert connection.recv(12) == b"HTTP/1.1 413"


def test_specs_stay_inside_the_repository(server):
    root, outside = server.project.root, server.project.folder / "outside.md"
    outside.write_text("Not for the agents.")
    (root / "link.md").symlink_to(outside)
    (root / "up").symlink_to(outside.parent)
    (root / "inner.md").symlink_to("spec.md")
    os.mkfifo(root / "pipe.md")
    for name, spec in (("dots", "../outside.md"), ("linked", "link.md"), ("fine", "spec.md")):
        (root / f"{name}.json").write_text(json.dumps({"spec": spec, "tasks": [{"title": "A"}]}))
    (root / "gone.yaml").write_text("spec: ../missing.md\ntasks:\n  - title: A\n")
    refused = [str(outside), "../outside.md", "../missing.md", "link.md", "up/outside.md", ".git/config"]
    for path in (*refused, "dots.json", "linked.json", "gone.yaml"):
        for route in ("/api/sessions", "/api/preview"):
            server.post(route, {"prdPath": path}, status=403)
    for path in ("pipe.md", ".", "missing.md", "x" * 9999):
        server.post("/api/sessions", {"prdPath": path}, status=400)
    for path in ("inner.md", "fine.json", str(root / "spec.md")):
        server.post("/api/preview", {"prdPath": path})
    (root / "prd.md").symlink_to(outside)
    server.post("/api/sessions", status=403)
    (root / "prd.md").unlink()


def test_another_repository_s_session_is_out_of_reach(server):
    project, other = server.project, server.project.folder / "other"
    project.git("clone", "-q", ".", str(other))
    id = Client(other).start(project.task_file(["a"])).session_id
    Client(other).stop()
    assert project.client.status(id).session.id == id
    for method, path, body in (
        ("GET", f"/api/sessions/{id}", None),
        ("GET", f"/api/events?sessionId={id}", None),
        ("POST", f"/api/sessions/{id}/resume", None),
        ("POST", "/api/prompt", {"sessionId": id, "text": "more"}),
    ):
        assert server.call(method, path, body, status=404)["code"] == "SESSION_NOT_FOUND"


def test_experimental_parts_are_left_out_of_replies(server):
    assert "editTask" not in server.http.get("/openapi.json").text
    assert "editTask" in server.http.get("/openapi.json", headers=EXPERIMENTAL).text
    result = [AgentSummary(), AgentSummary(processes=[])]
    assert b"processes" not in Caller(experimental=False, how_to_opt_in="").encode(result)
    assert b"processes" in Caller(experimental=True, how_to_opt_in="").encode(result)


@pytest.mark.slow
def test_a_port_in_use_and_a_missing_extra_are_explained(server):
    taken = server.project.loki("serve", "--port", str(server.http.base_url.port))
    assert taken.returncode == 2 and "in use" in taken.stderr
    without = "import sys; sys.modules['uvicorn'] = None; from loki.__main__ import main; main()"
    done = subprocess.run([sys.executable, "-c", without, "serve"], capture_output=True, text=True)
    assert done.returncode == 2 and "[serve]" in done.stderr and "loki-orchestrator[" not in done.stderr
