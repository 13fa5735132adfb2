"""All six phases, and a follow-up, through the real `claude` and the real `loki` command."""

import json
import re
import socket
from urllib.request import urlopen

import pytest

from tests.kit.reviewer import items
from tests.kit.standin import StandIn, answer, say, write

PLAN = {
    "requirements": [
        {"id": "R1", "text": "A home page.", "tasks": ["home"]},
        {"id": "R2", "text": "An about page.", "tasks": ["home"]},
    ],
    "tasks": [{"id": "home", "title": "Home page", "check": "test -s index.html"}],
}
PROOFS = {"R1": "test -s index.html", "R2": "test -s about.html"}
SETTINGS = """
[deploy]
command = '''
mkdir -p ~/site && cp *.html ~/site
python -m http.server {port} --bind 127.0.0.1 --directory ~/site &
until python -c "import socket; socket.create_connection(('127.0.0.1', {port}))" 2>/dev/null; do sleep 0.05; done'''
rollback = "rm ~/site/*.html"
[monitor]
probe = '''python -c "import urllib.request as u; u.urlopen('http://127.0.0.1:{port}/{page}')" '''
interval = 0.1
window = 0.3
"""


class Model:
    def __call__(self, request):
        if "You are planning" in request.text:
            return answer(PLAN)
        if "You are reviewing" in request.text:
            ids = items(request.text)
            verdicts = [{"id": id, "met": True, "evidence": "Seen.", "proof": PROOFS[id]} for id in ids]
            return answer({"requirements": verdicts})
        task = re.search(r"<task>\nTask (\S+):", request.text)[1]
        page = {"home": "index", "gap-1": "about"}.get(task, task)
        return say(f"Decided: {page} is plain HTML.") if request.replies else write(f"{page}.html", page)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["about.html", "missing.html"])
def test_review_deploy_and_probe(project, page):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project.write(
        {"prd.md": "A site with a home page and an about page.", "loki.toml": SETTINGS.format(port=port, page=page)}
    )
    with StandIn(Model()) as model:
        project.use(model, "claude")
        done = project.loki("start", "--deploy", "--json")
    assert project.landed() == ["home", "gap-1"]
    phases = [info["status"] for info in done.json["phases"]]
    if page == "about.html":
        assert (done.returncode, phases) == (0, ["completed"] * 6)
        assert urlopen(f"http://127.0.0.1:{port}/about.html").read() == b"about"  # the server outlives Loki
    else:
        assert (done.returncode, phases) == (1, ["completed"] * 5 + ["failed"])
        assert "404" in done.json["session"]["reason"] and not list((project.home / "site").iterdir())


@pytest.mark.slow
def test_a_follow_up_remembers_until_a_reset(project):
    project.write({"prd.md": "A site with a home page."})
    with StandIn(Model()) as model:
        project.use(model, "claude")
        assert project.loki("start", "--no-review").returncode == 0
        assert project.loki("prompt", "add a contact page").returncode == 0
        remembered = json.dumps(model.requests[-1].body)
        assert project.loki("reset").returncode == 0
        assert project.loki("prompt", "add a legal page").returncode == 0
        forgotten = json.dumps(model.requests[-1].body)
    for earlier in ("Decided: index is plain HTML.", "A site with a home page.", "Task prompt-1: add a contact page"):
        assert earlier in remembered and earlier not in forgotten
    assert "add a legal page" in forgotten and project.landed() == ["home", "prompt-1", "prompt-2"]
