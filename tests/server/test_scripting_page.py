"""The examples of docs/scripting.md run as they are printed, and its tables are whole."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from loki.contract import export
from loki.contract.errors import ErrorCode, Exit
from loki.contract.operations import OPERATIONS
from tests.kit.node import NODE, tsc
from tests.kit.project import WRITE_OWN_FILE

PAGE = (Path(__file__).parents[2] / "docs/scripting.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.M | re.S)
AWAIT_NOTE = 'until grep -qs guidance "$LOKI_HOME"/repos/*/"$LOKI_SESSION_ID"/conversation.jsonl; do sleep 0.02; done'


def run_example(server, *command):
    """Each one starts a session of its own, injects a note and prints how the task ended."""
    project = server.project
    project.agent(f"{AWAIT_NOTE}; {WRITE_OWN_FILE}")
    project.write({"tasks.json": f'{{"tasks": [{{"id": "a", "title": "Run {len(project.client.sessions())}"}}]}}'})
    before = len(project.prompts("a"))
    env = {**project.env, "LOKI_URL": server.url, "LOKI_API_TOKEN": server.token}
    done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0 and done.stdout.endswith("a: completed\n"), done.stdout + done.stderr
    assert any("Use the standard library only." in prompt for prompt in project.prompts("a")[before:])


@pytest.mark.slow
def test_the_shell_python_and_curl_examples(server):
    assert [language for language, _ in EXAMPLES] == ["sh", "python", "sh", "ts"]
    for language, text in EXAMPLES[:3]:
        run_example(server, *([sys.executable] if language == "python" else ["bash", "-eo", "pipefail"]), "-c", text)


@pytest.mark.slow
def test_the_typescript_example(server, project):
    folder = project.folder / "node"
    export.unpack("ts", folder / "loki")
    (folder / "example.ts").write_text(EXAMPLES[-1][1])
    compiled = tsc("--target", "es2022", "--module", "commonjs", "--skipDefaultLibCheck", "example.ts", cwd=folder)
    assert compiled.returncode == 0, compiled.stdout
    (folder / "main.js").write_text(Path(__file__).with_name("drive.js").read_text())
    run_example(server, NODE, folder / "main.js")


def test_the_tables_name_every_route_and_code():
    routes = [f"`{each.method} {each.path.replace('/api/sessions/{sessionId}/', '…/')}`" for each in OPERATIONS]
    wanted = [*routes, *(f"`{code}`" for code in ErrorCode), *(f"\n| {code:d} |" for code in Exit)]
    assert [each for each in wanted if each not in PAGE] == []
