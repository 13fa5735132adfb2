"""A service whose tests pass while it fails on start-up is caught and repaired, through each real CLI."""

import re

import pytest

from tests.kit.standin import StandIn, answer, say, shell, write

SERVICE = """\
import os
from http.server import BaseHTTPRequestHandler, HTTPServer


def greeting():
    return b"hello"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(greeting())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", {port}), Handler).serve_forever()
"""
TEST = "from service import greeting\n\ndef test_it():\n    assert greeting() == b'hello'\n"
PROOF = """\
python service.py & server=$!
until answer=$(curl -s "http://127.0.0.1:$PORT/"); do kill -0 $server || exit 1; sleep 0.05; done
kill $server
[ "$answer" = hello ]"""
PLAN = {
    "requirements": [{"id": "R1", "text": "GET / answers hello.", "kind": "new", "tasks": ["serve"]}],
    "tasks": [{"id": "serve", "title": "Write the service"}],
    "checks": ["pytest -q"],
}


def model(request):
    """The reviewer tries the service, and holds it to be fine whatever it sees."""
    if "You are planning" in request.text:
        return answer(PLAN)
    if "You are reviewing" in request.text:
        if not request.replies:
            return shell("touch junk.txt; timeout 1 python service.py 2>&1 | tail -n 1")
        return answer({"requirements": [{"id": "R1", "met": True, "evidence": "service.py", "proof": PROOF}]})
    if re.search(r"<task>\nTask gap-1:", request.text):
        steps = [shell("""sed -i.old 's/os.environ\\["PORT"\\]/int(&)/' service.py; rm service.py.old""")]
    else:
        steps = [write("service.py", SERVICE.format(port='os.environ["PORT"]')), write("test_service.py", TEST)]
    return steps[request.replies] if request.replies < len(steps) else say("Done, and the tests pass.")


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["claude", "codex", "gemini"])
def test_a_service_that_cannot_start_is_caught_and_repaired(empty, provider):
    empty.write({"prd.md": "A service that answers hello."})
    with StandIn(model) as server:
        empty.use(server, provider)
        done = empty.loki("start", "-p", provider)
    assert done.returncode == 0, done.stdout + done.stderr
    assert empty.landed() == ["serve", "gap-1"] and empty.files() == ["service.py", "test_service.py"]
    assert "TypeError" in empty.client.task("gap-1").description
    assert any("You are reviewing" in each.text and "TypeError" in each.latest for each in server.requests)
    assert [each.standing for each in empty.client.report().requirements] == ["proved"]
