"""What only Gemini CLI has."""

import json

import pytest

from loki.providers.base import FailureKind, Result
from tests.kit.clis import PINS
from tests.kit.standin import in_order, read, say, shell, steps, write
from tests.providers.rig import Rig, put
from tests.providers.scripted import AGENT, install
from tests.providers.setups import GeminiSetup, merge


@pytest.fixture
def fake(home, tmp_path):
    return lambda body="": Rig("gemini", tmp_path, install(tmp_path / "gemini", AGENT + body))


@pytest.mark.slow
def test_commands_keep_the_marker_and_prose_is_no_error(real, model):
    rig = real("gemini")
    GeminiSetup(rig).rule("deny", toolName="web_fetch")
    rig.env["GITHUB_SHA"] = "abc"  # the strictest of its filters
    (rig.cwd / "GEMINI.md").write_text("We indent with tabs.")
    prose = "[Retry 1/10] code: 429. Retrying in 6s..."
    model.script = steps(shell("env | grep LOKI_OWNER > marker"), say(prose))
    assert rig.run() == Result(prose)
    assert (rig.cwd / "marker").read_text() == f"GEMINI_CLI_LOKI_OWNER={rig.child.marker}\n"
    assert {path.name for path in rig.cwd.iterdir()} == {".git", "GEMINI.md", "marker"}
    assert "We indent with tabs." in json.dumps(model.requests[0].body)
    assert "read_file" in model.requests[0].tools and "web_fetch" not in model.requests[0].tools


@pytest.mark.slow
@pytest.mark.parametrize("version", [None, PINS["gemini"].oldest])
def test_hooks_see_what_is_allowed_or_harmless_and_can_speak_to_the_model(real, model, home, version):
    rig = real("gemini", version=version)
    setup = GeminiSetup(rig)
    setup.rule("allow")
    setup.hook(home, "secret")

    def saying(text, matcher):
        output = json.dumps({"hookSpecificOutput": {"additionalContext": text}})
        return [{"matcher": matcher, "hooks": [{"type": "command", "command": f"echo '{output}'"}]}]

    hooks = {"SessionStart": saying("It is Monday.", "startup"), "AfterTool": saying("Lint is red.", "write_file")}
    merge(home / ".gemini/settings.json", {"hooks": hooks, "tools": {"allowed": ["read_file"]}})
    put(rig.cwd / "secret.txt", "the-combination")
    model.script = in_order(
        shell("cat secret.txt"), read("secret.txt"), write("a.txt", "a secret"), write("b.txt", "b"), say("Done.")
    )
    assert rig.run() == Result("Done.", refused=("$ cat secret.txt", "read secret.txt", "edit a.txt"))
    assert "It is Monday." in model.requests[0].text
    assert "Lint is red." in model.requests[-1].text
    assert "the-combination" not in model.requests[-1].text
    assert not (rig.cwd / "a.txt").exists()


@pytest.mark.slow
def test_a_key_in_the_checkouts_env_file_is_a_login(real, model):
    rig = real("gemini")
    del rig.env["GEMINI_API_KEY"]
    put(rig.checkout / ".env", "DATABASE_URL=postgres://mine\nexport GEMINI_API_KEY='project-key' # mine\n")
    model.script = steps(shell("echo database:$DATABASE_URL:"), say("Done."))
    assert rig.probe().ready
    assert rig.run() == Result("Done.")
    assert model.requests[0].credential == "project-key"
    assert "database::" in model.requests[1].latest


def test_settings_that_cannot_be_read_are_not_passed_over(fake, home):
    put(home / ".gemini/settings.json", '{"hooks": ')
    rig = fake("end()")
    assert rig.run().failure.kind is FailureKind.UNAVAILABLE
    assert "settings.json" in rig.probe().problem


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
