"""The real Claude Code and Codex as clients of `loki mcp`, set up as the manual says, with a stand-in model."""

import json
import re
import subprocess
import threading

import pytest

from tests.kit.project import WRITE_OWN_FILE
from tests.kit.standin import StandIn, call, say, shell
from tests.pages import ROOT

pytestmark = pytest.mark.slow

ONE_TURN = {
    "claude": ["claude", "--allowedTools=mcp__loki", "-p"],
    "codex": [
        "codex",
        "exec",
        '--config=mcp_servers.loki.default_tools_approval_mode="approve"',
        "--config=mcp_servers.loki.required=true",  # or its first turn does not wait for a server that is starting
    ],
}
LOOK_UP_START = {
    "claude": call("ToolSearch", query="select:mcp__loki__start"),
    "codex": call("exec", code="text(ALL_TOOLS.find((tool) => tool.name == 'mcp__loki__start').description)"),
}


class Model:
    """Plays the user's agent, which calls Loki's tools, and Loki's worker, whose first turn fails its check."""

    def __init__(self, client):
        self.client = client
        self.worker_began = threading.Event()
        self.let_go = threading.Event()

    def __call__(self, request):
        if "Task a:" in request.text:
            return self.work(request)
        if "Start the work." in request.text:
            return self.begin(request)
        return self.finish(request)

    def tool(self, name, **arguments):
        """Call a tool as each CLI asks its model to: Codex offers the tools of a server to JavaScript."""
        if self.client == "claude":
            return call(f"mcp__loki__{name}", **arguments)
        return call("exec", code=f"text(await tools.mcp__loki__{name}({json.dumps(arguments)}))")

    def work(self, request):
        self.worker_began.set()
        assert self.let_go.wait(60)
        if request.replies == 0:
            return shell("touch draft.txt")
        if "<check_output>" in request.latest:
            return shell(WRITE_OWN_FILE)
        return say("Done.")

    def begin(self, request):
        match request.replies:
            case 0:
                return LOOK_UP_START[self.client]
            case 1:
                assert "maxTokens" in json.dumps(request.body), request.latest  # the model is shown nested options
                return self.tool("start", prdPath="../tasks.json")
            case 2:
                assert "FORBIDDEN" in request.latest
                return self.tool("start", prdPath="tasks.json", options={"review": False})
            case 3:
                session_id = re.search(r"sessionId\W+(\w+)", request.latest)[1]
                assert self.worker_began.wait(60)
                return self.tool("inject", sessionId=session_id, input="use Postgres")
        assert "note-1" in request.latest
        return say("It runs.")

    def finish(self, request):
        match request.replies:
            case 0:
                return self.tool("wait")
            case 1:
                assert re.search(r"exitCode\W+0", request.latest), request.latest
                return self.tool("merge")
        return say("It is merged.")


def run(project, *command):
    how = {"cwd": project.root, "env": project.env, "stdin": subprocess.DEVNULL, "timeout": 90}
    done = subprocess.run(command, capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def connect(project, client):
    page = (ROOT / "docs/mcp.md").read_text(encoding="utf-8")
    if client == "claude":
        run(project, "sh", "-c", re.search(r"^claude mcp add .*", page, re.MULTILINE)[0])
    else:
        with open(project.home / ".codex/config.toml", "a") as config:
            config.write(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_an_agent_starts_and_steers_a_session_and_a_later_one_merges_it(project, client):
    """The session's worker is the same CLI, so it is started from within its own kind."""
    task = {"id": "a", "title": "Write a.txt", "check": "test -e a.txt"}
    project.commit({"tasks.json": json.dumps({"tasks": [task]})})
    project.configure(f'provider = "{client}"')
    script = Model(client)
    with StandIn(script) as model:
        project.use(model, client)
        connect(project, client)
        try:
            assert "It runs." in run(project, *ONE_TURN[client], "Start the work.")
            assert project.statuses() == {"a": "running"}, "the session outlives the client"
        finally:
            script.let_go.set()
        assert "It is merged." in run(project, *ONE_TURN[client], "Finish the work.")
    assert (project.root / "a.txt").read_text() == "a\n"
    worker = [request for request in model.requests if "Task a:" in request.text]
    assert "use Postgres" in worker[-1].text
    assert "mcp__loki" not in json.dumps(worker[0].body), "a worker cannot steer its own session"
    (conversation,) = {request.conversation for request in worker}
    assert conversation != model.requests[0].conversation
