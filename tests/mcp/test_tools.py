"""`loki mcp`, driven by the client of the official SDK."""

import asyncio
import json
import signal
import subprocess
import sys

import mcp
import pytest
from jsonschema import Draft202012Validator

from loki import Client
from loki.contract.operations import OPERATIONS, Operation
from loki.contract.requests import SessionRequest
from loki.mcp import server, tools
from loki.store.events import EventLog
from tests.contract.exported import documents, validate
from tests.kit.project import WRITE_OWN_FILE


class Tools:
    def __init__(self, client):
        self.client = client

    async def call(self, name, **arguments):
        result = await self.client.call_tool(name, arguments)
        assert not result.is_error, result.content[0].text
        return json.loads(result.content[0].text)

    async def refusal(self, name, **arguments):
        result = await self.client.call_tool(name, arguments)
        assert result.is_error, result.content[0].text
        error = json.loads(result.content[0].text)
        validate(error, "ApiError")
        return error

    async def listed(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}


def talk(target, conversation):
    """Connect to a server, which is an object in this process or a command, and hold a conversation with it."""

    async def connected():
        async with mcp.Client(target) as client:
            return await conversation(Tools(client))

    return asyncio.run(connected())


def command(project, *flags):
    program, *arguments = [*project.program, "mcp", *flags]
    return mcp.StdioServerParameters(command=program, args=arguments, env=project.env, cwd=project.root)


def write_spec(project, *ids):
    project.configure("review = false\nattempts = 1")
    project.commit({"tasks.json": json.dumps({"tasks": [{"id": id, "title": f"Do {id}"} for id in ids]})})


def test_a_session_is_started_steered_and_merged_and_outlives_the_server(project):
    write_spec(project, "a", "b")
    project.agent(f"mark $name; await go; {WRITE_OWN_FILE}")

    async def begin(loki):
        assert len((await loki.call("preview", prdPath="tasks.json"))["tasks"]) == 2
        started = await loki.call("start", prdPath="tasks.json")
        project.marked("a", "b")
        await loki.call("inject", sessionId=started["sessionId"][:4], input="use Postgres")
        await loki.call("skip", taskId="b")
        status = await loki.call("status")
        validate(status, "SessionStatusResponse")
        assert status["session"]["status"] == "running"

    async def finish(loki):
        assert (await loki.call("wait"))["session"]["exitCode"] == 0
        events = await loki.call("events", types=["task:completed"])
        assert [event["data"]["taskId"] for event in events] == ["a"]
        assert any("Wrote a.txt" in line for line in await loki.call("logs", taskId="a"))
        await loki.call("merge")

    talk(command(project), begin)
    project.mark("go")
    talk(server.create(project.root, experimental=False), finish)
    assert (project.root / "a.txt").exists()
    assert "use Postgres" in project.prompts("a")[-1]


@pytest.mark.parametrize("experimental", [False, True])
def test_the_tools_are_the_operations_of_the_http_api_with_the_same_parameters(project, experimental):
    listed = talk(server.create(project.root, experimental), Tools.listed)
    assert listed.pop("keep_waiting")
    offered = [operation for operation in OPERATIONS if experimental or not operation.experimental]
    assert list(listed) == [operation.name for operation in offered]
    for operation in offered:
        tool = listed[operation.name]
        exported = documents(experimental)[f"{operation.params.__name__}.json"]
        Draft202012Validator.check_schema(tool.input_schema)
        left_out = {"follow"} if operation.streams else set()
        assert set(tool.input_schema["properties"]) == set(exported["properties"]) - left_out
        assert tool.annotations.read_only_hint == (operation.method == "GET")


def test_a_new_operation_needs_only_its_row_and_its_method(project, monkeypatch):
    monkeypatch.setattr(Client, "greet", lambda self, session_id=None: ["hello"], raising=False)
    greet = Operation(
        name="greet", method="GET", path="/api/greet", params=SessionRequest, result=list[str], summary="Greets."
    )

    async def conversation(loki):
        assert (await loki.listed())["greet"].description == "Greets."
        assert await loki.call("greet") == ["hello"]
        assert (await loki.refusal("greet", sessionId="abc"))["code"] == "SESSION_NOT_FOUND"

    talk(server.create(project.root, experimental=False, operations=[*OPERATIONS, greet]), conversation)


def test_it_refuses_what_the_http_api_refuses(project):
    other = project.folder / "other"
    project.git("clone", "-q", ".", str(other))
    foreign = Client(other).start(project.task_file(["a"])).session_id
    Client(other).stop()
    (project.root / "link.json").symlink_to(project.folder / "tasks.json")
    refused = [
        ("start", {"prdPath": "../tasks.json"}, "FORBIDDEN", "outside"),
        ("preview", {"prdPath": "link.json"}, "FORBIDDEN", "outside"),
        ("start", {"options": {"checks": ["true"]}}, "VALIDATION_ERROR", "options.checks"),
        ("resume", {"options": {"setup": "true"}}, "VALIDATION_ERROR", "options.setup"),
        ("prompt", {"text": "a", "options": {"sandbox": False}}, "VALIDATION_ERROR", "options.sandbox"),
        ("retry", {"check": "true"}, "VALIDATION_ERROR", "check"),
        ("sessions", {"everywhere": True}, "VALIDATION_ERROR", "everywhere"),
        ("skip", {}, "VALIDATION_ERROR", "taskId"),
        ("status", {"sessionId": foreign}, "SESSION_NOT_FOUND", "this repository"),
        ("events", {"sessionId": foreign}, "SESSION_NOT_FOUND", "this repository"),
        ("prompt", {"sessionId": foreign, "text": "a"}, "SESSION_NOT_FOUND", "this repository"),
        ("edit_task", {"taskId": "a"}, "FORBIDDEN", "--experimental"),
        ("status", {"processes": True}, "FORBIDDEN", "--experimental"),
        ("init", {}, "NOT_FOUND", "no tool"),
        ("keep_waiting", {}, "VALIDATION_ERROR", "no pending call"),
    ]

    async def conversation(loki):
        for name, arguments, code, words in refused:
            error = await loki.refusal(name, **arguments)
            assert error["code"] == code, name
            assert words in error["error"]
        assert await loki.call("sessions") == []

    talk(server.create(project.root, experimental=False), conversation)


def test_a_long_call_answers_that_it_is_pending_and_is_carried_out_once(project):
    project.configure("review = false")
    project.agent(f"mark up; await go; {WRITE_OWN_FILE}")

    async def conversation(loki):
        answer = await loki.call("prompt", text="Add a greeting")
        pending = answer["pendingCall"]
        await asyncio.to_thread(project.marked, "up")
        assert await loki.call("keep_waiting", pendingCall=pending) == answer
        project.mark("go")
        while "pendingCall" in answer:
            answer = await loki.call("keep_waiting", pendingCall=pending)
        assert answer["session"]["status"] == "completed"
        assert "no pending call" in (await loki.refusal("keep_waiting", pendingCall=pending))["error"]

    talk(server.create(project.root, experimental=False, patience=0.05), conversation)
    assert project.landed() == ["prompt-1"]


def test_events_come_in_pages_with_no_gap(project):
    session_id = project.run(["a"]).session.id
    (path,) = project.home.glob(f"loki/**/{session_id}/events.jsonl")
    log = EventLog(path, session_id)
    for _ in range(tools.EVENTS_PER_CALL):
        log.add("session:warned", {"message": "Mind.", "status": "completed"})

    async def conversation(loki):
        first = await loki.call("events")
        second = await loki.call("events", after=first[-1]["id"])
        assert len(first) == tools.EVENTS_PER_CALL
        assert [event["id"] for event in first + second] == list(range(1, log.last_id + 1))

    talk(server.create(project.root, experimental=False), conversation)


@pytest.mark.exhaustive
@pytest.mark.parametrize("ending", ["hang up", "signal"])
def test_the_server_leaves_at_once_while_a_call_waits(project, ending):
    project.agent("mark up; await never")
    project.start(["a"])
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "wait"}},
        {"id": 3, "method": "tools/call", "params": {"name": "sessions"}},
    ]
    with project.popen("mcp", stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
        assert [json.loads(process.stdout.readline())["id"] for _ in range(2)] == [1, 3]
        if ending == "signal":
            process.terminate()
            assert process.wait(10) == -signal.SIGTERM
        else:
            process.stdin.close()
            assert process.wait(10) == 0
        assert process.stderr.read() == ""
    assert not project.client.status().session.status.ended


def test_a_missing_extra_is_explained(project):
    without = "import sys; sys.modules['mcp'] = None; from loki.__main__ import main; main()"
    done = subprocess.run([sys.executable, "-c", without, "mcp"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "[mcp]" in done.stderr
