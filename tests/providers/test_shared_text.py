"""What all workers are told lies where the provider's cache can serve it, as the real CLIs send it."""

import json
import threading
import time

import pytest

from tests.kit.clis import PINS
from tests.kit.project import WRITE_OWN_FILE
from tests.kit.standin import StandIn, say, shell, steps

pytestmark = pytest.mark.slow

SPEC = "".join(f"Rule {number} of the library is about lending.\n" for number in range(400)) + "The last rule."
WILLING = steps(shell(WRITE_OWN_FILE), say("Done."))
VERSIONS = [(name, version) for name in ("claude", "codex") for version in (PINS[name].oldest, PINS[name].version)]


def run(project, tasks):
    project.commit({"prd.md": SPEC})
    finished = project.loki("start", project.task_file(tasks, spec=str(project.root / "prd.md")), "--no-review")
    assert finished.returncode == 0, finished.stdout + finished.stderr


def cacheable(request):
    """For Claude, the system prompt up to its last breakpoint. For Codex, all but the items' ids."""
    body = request.body
    if request.provider == "claude":
        last = max(place for place, block in enumerate(body["system"]) if "cache_control" in block)
        return json.dumps([body["tools"], body["system"][: last + 1]])
    items = [{**item, "id": None} for item in body["input"]]
    return json.dumps([body.get("tools"), body.get("instructions"), items])


@pytest.mark.parametrize(("provider", "version"), VERSIONS)
def test_the_spec_is_sent_once_and_before_all_that_differs_between_workers(project, provider, version):
    with StandIn(WILLING) as model:
        project.use(model, provider, version=version)
        second_try = {"id": "c", "dependsOn": ["a"], "check": "test -e c.txt && test -e again.txt"}
        model.script = steps(shell(WRITE_OWN_FILE), say("Done."), shell("touch again.txt"), say("Done."))
        run(project, ["a", "b", second_try])
    assert len(model.requests) == 8
    cuts = [cacheable(request).partition("The last rule.") for request in model.requests]
    assert all(spec for _, spec, _ in cuts) and len({before for before, _, _ in cuts}) == 1
    assert all(json.dumps(request.body).count("The last rule.") == 1 for request in model.requests)


def test_gemini_gets_the_spec_with_its_first_prompt(project):
    with StandIn(WILLING) as model:
        project.use(model, "gemini")
        run(project, ["a"])
    assert model.requests[0].text.count("The last rule.") == 1


def test_the_users_own_developer_instructions_stay(project):
    with StandIn(WILLING) as model:
        project.use(model, "codex")
        config = project.home / ".codex/config.toml"
        config.write_text(f'developer_instructions = "Speak softly."\n{config.read_text()}')
        run(project, ["a"])
    told = json.dumps(model.requests[0].body)
    assert "Speak softly." in told and "The last rule." in told


def test_the_others_ask_only_once_the_first_reply_has_filled_the_cache(project):
    seen_by_the_first = []
    first = threading.Lock()

    def script(request):
        if first.acquire(blocking=False):
            time.sleep(0.5)
            seen_by_the_first.append(len(model.requests))
        return WILLING(request)

    with StandIn(script) as model:
        project.use(model, "claude")
        run(project, ["a", "b", "c"])
    assert seen_by_the_first == [1]


@pytest.mark.parametrize(("provider", "version"), VERSIONS)
def test_effort_reaches_the_model(project, provider, version):
    with StandIn(WILLING) as model:
        project.use(model, provider, version=version)
        project.commit({"loki.toml": '[effort]\nworker = "xhigh"\n'})
        run(project, ["a"])
    body = model.requests[0].body
    assert body["output_config" if provider == "claude" else "reasoning"]["effort"] == "xhigh"


def test_a_conversation_goes_on_with_the_stronger_model(project):
    with StandIn(steps(shell("touch first.txt"), say("Done."), shell(WRITE_OWN_FILE), say("Done."))) as model:
        project.use(model, "claude")
        project.commit({"loki.toml": 'attempts = 2\n[models]\nworker = "haiku"\nescalate = "opus"\n'})
        run(project, [{"id": "a", "check": "test -e a.txt"}])
    assert [request.model.split("-")[1] for request in model.requests] == ["haiku", "haiku", "opus", "opus"]
