"""Choosing among the real CLIs, and all three in one session."""

import json
import os
import re
import signal

import pytest

from loki import LokiError
from tests.kit.project import WRITE_OWN_FILE, until, wait_for
from tests.kit.standin import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, StandIn, answer, say, shell

ALL = ("claude", "codex", "gemini")


def script(request):
    if "<requirements>" in request.text:
        ids = re.findall(r"^- (\w+):", request.text.split("<requirements>")[-1], re.M)
        verdicts = [{"id": id, "met": True, "evidence": f"{id}.txt", "proof": f"test -s {id}.txt"} for id in ids]
        return answer({"requirements": verdicts}) if request.replies else shell("touch reviewed && echo wrote-$?")
    return say("Done.") if request.replies else shell(f"{WRITE_OWN_FILE}; git status --short")


@pytest.fixture
def model():
    with StandIn(script) as server:
        yield server


@pytest.mark.slow
def test_one_session_lands_tasks_from_all_three_and_another_provider_reviews(project, model):
    for provider in ALL:
        project.use(model, provider)
    project.configure('reviewer = "codex"')
    files = [project.home / ".codex/config.toml", project.home / ".gemini/settings.json"]
    settings = [path.read_bytes() for path in files]
    tasks = [{"id": "a"}, {"id": "b", "provider": "codex"}, {"id": "c", "provider": "gemini", "dependsOn": ["a"]}]
    done = project.loki("start", project.task_file(tasks), "--model", "sonnet")
    assert done.returncode == 0, done.stdout + done.stderr

    assert [task.agent for task in project.client.tasks()] == list(ALL)
    assert project.files() == ["a.txt", "b.txt", "c.txt", "main.py"]
    assert {request.provider for request in model.requests if "sonnet" in request.model} == {"claude"}
    review = model.requests[-1]
    assert review.provider == "codex" and "wrote-0" in review.latest
    assert {each.id: each.met for each in project.client.report().requirements} == {"a": True, "b": True, "c": True}
    assert [path.read_bytes() for path in files] == settings and not (project.home / ".codex/auth.json").exists()

    shown = " ".join((done.stdout + done.stderr).split())
    for payer in ("the API key from ANTHROPIC_API_KEY", "the API key from OPENAI_API_KEY", "your Gemini API key"):
        assert f"is paid for by {payer} (metered" in shown
    usage, reply = project.client.status().usage, INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS
    assert (usage.tokens, usage.unpriced_tokens) == (8 * reply, 0)
    assert [task.usage.estimated_usd > 0 for task in project.client.tasks()] == [False, True, True]


@pytest.mark.slow
def test_a_note_outlives_a_crash_in_which_the_cli_had_not_saved_it(project, model):
    project.use(model, "claude")
    project.start([{"id": "a", "check": f'ls a.txt || exit; touch "$SCRATCH/checking"; {wait_for("go")}'}])
    project.marked("checking")
    (transcript,) = project.home.glob(".claude/projects/*/*.jsonl")
    before, model.script = transcript.read_bytes(), lambda request: shell("sleep 600")
    project.client.inject("use Postgres")
    project.mark("go")
    until(lambda: project.client.status().notes[0].receipts == {"a": "delivered"})
    os.kill(project.client.status().session.pid, signal.SIGKILL)
    project.client.wait()
    project.client.stop()
    transcript.write_bytes(before)
    model.script = lambda request: say("Done.")
    assert project.resume().session.exit_code == 0
    assert "use Postgres" in model.requests[-1].text


@pytest.mark.slow
def test_the_first_ready_provider_is_taken_and_later_ones_are_not_started(project, model):
    project.use(model, "claude", login=None)
    project.use(model, "codex")
    (project.bin / "gemini").write_text('#!/bin/sh\ntouch "$SCRATCH/started"; exit 1\n')
    (project.bin / "gemini").chmod(0o755)
    started = project.start(["a"])
    status = project.client.wait()
    assert (status.session.provider, status.session.exit_code) == ("codex", 0)
    assert any(re.match(r"codex \S+ is paid for by the API key", line) for line in started.notices)
    assert not (project.scratch / "started").exists()

    with pytest.raises(LokiError, match=r"not logged in.*claude auth login") as error:
        project.start([{"id": "b", "provider": "claude"}])
    assert error.value.exit_code == 4


@pytest.mark.slow
def test_health_tells_whether_the_default_provider_or_any_is_ready(project, model):
    config = project.home / "loki/config.toml"
    config.write_text("")
    done = project.loki("health", "--json")
    assert (done.returncode, done.json["status"]) == (4, "unhealthy")
    assert json.dumps(done.json["details"]).count("npm install -g") == 3
    with pytest.raises(LokiError, match=r"No provider is ready.*npm install"):
        project.start(["a"])

    project.use(model, "codex")
    assert project.client.health().status == "healthy"
    config.write_text('provider = "claude"')
    health = project.client.health()
    assert health.status == "degraded"
    assert health.providers.model_dump() == {"claude": False, "codex": True, "gemini": False}
    assert not model.requests
