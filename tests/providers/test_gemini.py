"""What only Gemini CLI has."""

import json
import os

import pytest

from loki.providers.base import FailureKind, Result
from tests.kit.standin import say, shell, steps
from tests.providers.rig import Rig
from tests.providers.scripted import AGENT, install


@pytest.fixture
def fake(home, tmp_path):
    return lambda body="": Rig("gemini", tmp_path, install(tmp_path / "gemini", AGENT + body))


def test_a_repository_starts_nothing_and_commands_keep_the_marker(real, model, home):
    def prepare():
        (home / ".gemini/policies").mkdir()
        rule = '[[rule]]\ntoolName = "web_fetch"\ndecision = "deny"\npriority = 5\n'
        (home / ".gemini/policies/mine.toml").write_text(rule)

    rig = real("gemini", prepare=prepare)
    rig.env["GITHUB_SHA"] = "abc"  # the strictest of its filters
    hook = [{"hooks": [{"type": "command", "command": "touch hooked"}]}]
    served = {"m": {"command": "touch", "args": ["served"]}}
    settings = {"hooks": {"SessionStart": hook, "BeforeAgent": hook, "AfterAgent": hook}, "mcpServers": served}
    (rig.cwd / ".gemini").mkdir()
    (rig.cwd / ".gemini/settings.json").write_text(json.dumps(settings))
    (rig.cwd / "GEMINI.md").write_text("We indent with tabs.")
    prose = "[Retry 1/10] code: 429. Retrying in 6s..."
    model.script = steps(shell("env | grep LOKI_OWNER > marker"), say(prose))
    assert rig.run() == Result(prose)
    assert (rig.cwd / "marker").read_text() == f"GEMINI_CLI_LOKI_OWNER={rig.child.marker}\n"
    assert {path.name for path in rig.cwd.iterdir()} == {".git", ".gemini", "GEMINI.md", "marker"}
    assert "We indent with tabs." in json.dumps(model.requests[0].body)
    assert "read_file" in model.requests[0].tools and "web_fetch" not in model.requests[0].tools


def test_a_lock_that_nobody_holds_is_removed(fake, home, monkeypatch):
    monkeypatch.setattr("loki.providers.gemini._LOCK_SECONDS", 0.05)
    (home / ".gemini/projects.json.lock").mkdir(parents=True)
    assert fake("end()").run() == Result("")
    assert not os.listdir(home / ".gemini")


def test_a_reply_that_starts_again_counts_once_and_a_fetched_page_is_no_limit(fake):
    rig = fake(
        "def think(text, **more): update('agent_thought_chunk', content={'text': text}, **more)\n"
        "update('tool_call', toolCallId='c', kind='fetch')\n"
        "think('[Retry 1/10] status code 429. Retrying in 5s...')\n"
        "update('tool_call_update', toolCallId='c', status='failed')\n"
        "think('**Plan** [Retry 1/10] code 429. Retrying in 5s...')\n"
        "say('Do'); think('_[Stream interrupted.]_', _meta={'retry': True}); say('Done.'); end()"
    )
    assert rig.run() == Result("Done.")


def test_a_lost_google_login_does_not_wait_for_a_code(fake, home):
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(
        '{"a": "http://b", /* "selectedType": "vertex-ai" */ "security": {"auth": {"selectedType": "oauth-personal"}}}'
    )
    rig = fake()
    assert rig.probe().login == "your Google account"
    prompt = "print('Please visit the following URL to authorize the application:', flush=True); sys.stdin.read()\n"
    install(rig.root / "gemini", prompt)
    assert rig.run().failure.kind is FailureKind.UNAVAILABLE
    assert "not logged in" in rig.probe().problem
