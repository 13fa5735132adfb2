"""A scripted `claude`, for what the real one cannot be made to do."""

import json
import random
import signal
import sys

import pytest

from loki.providers.base import FailureKind, Result, Steer
from tests.providers.rig import Rig, mutants, until

INIT = {"type": "system", "subtype": "init", "session_id": "s1", "tools": ["Bash"]}
USAGE = {"input_tokens": 10, "cache_creation_input_tokens": 5, "output_tokens": 2}
RESULT = {"type": "result", "is_error": False, "result": "ok", "usage": USAGE, "total_cost_usd": 0.5}
PROGRAM = """#!{python}
import json, sys, time
if sys.argv[1] in ("--version", "auth"):
    sys.exit(print({version!r} if sys.argv[1] == "--version" else {status!r}))
def emit(*events):
    print(*map(json.dumps, events), sep="\\n", flush=True)
INIT, RESULT = {init!r}, {result!r}
prompt = json.loads(input())
{body}
"""


@pytest.fixture
def fake(home, tmp_path):
    def install(body="", version="9.0.0 (Claude Code)", status=None):
        status = json.dumps({"loggedIn": True, **(status or {})})
        fields = {"body": body, "version": version, "status": status, "init": INIT, "result": RESULT}
        (tmp_path / "claude").write_text(PROGRAM.format(python=sys.executable, **fields))
        (tmp_path / "claude").chmod(0o755)
        return Rig("claude", tmp_path, {"PATH": str(tmp_path)})

    return install


def test_a_cli_without_acknowledgements_leaves_by_itself_and_gets_no_receipt(fake):
    rig = fake("emit(INIT); input(); emit(RESULT); sys.stdin.read()")

    async def note():
        await until(lambda: rig.heard["conversation"])
        rig.inbox.put_nowait(Steer("n1", "hello"))

    assert rig.run(meanwhile=note) == Result("ok")
    assert rig.child.exited.result() == 0
    assert rig.heard["accepted"] and not rig.heard["delivered"]
    usage = rig.heard["spent"][-1]
    assert (usage.input_tokens, usage.output_tokens, usage.cost_usd, usage.unpriced_tokens) == (15, 2, 0.5, 0)


def test_a_lingering_cli_is_ended(fake, monkeypatch):
    monkeypatch.setattr("loki.sandbox.child._LINGER", 0.1)
    rig = fake("emit(INIT, RESULT); time.sleep(600)")
    assert rig.run() == Result("ok")
    assert rig.child.exited.result() in (-signal.SIGTERM, 128 + signal.SIGTERM)  # the second from bubblewrap


def test_a_death_is_reported_with_stderr(fake):
    failure = fake("emit(INIT); sys.exit('out of cheese')").run().failure
    assert failure.kind is FailureKind.OTHER
    assert "code 1" in failure.message and "out of cheese" in failure.message


def test_retries_of_a_lost_connection_are_bounded(fake):
    retry = "{'type': 'system', 'subtype': 'api_retry', 'attempt': n, 'error': 'unknown'}"
    rig = fake(f"emit(INIT, *({retry} for n in range(1, 6))); sys.stdin.read()")
    assert rig.run().failure.kind is FailureKind.TRANSIENT
    assert rig.heard["activity"] == ["retrying after no connection"] * 4


def test_a_running_total_of_unknown_start_is_not_charged_again(fake):
    rig = fake("emit(INIT, RESULT, {**RESULT, 'total_cost_usd': 0.75})")
    rig.run(conversation="s1")
    usage = rig.heard["spent"][-1]
    assert (usage.tokens, usage.unpriced_tokens, usage.cost_usd) == (34, 17, 0.25)


def test_garbage_and_huge_lines(fake):
    rig = fake(
        "sys.stdout.buffer.write(b'warning \\xff\\n\\n[1]\\nnull\\n{\"type\":\\n' + b'[' * 100000 + b'\\n')\n"
        "text = {'type': 'text', 'text': 'x' * 20_000_000}\n"
        "emit({'type': 'novel'}, {'type': 'assistant', 'message': {'content': [text]}}, RESULT)"
    )
    assert rig.run() == Result("ok")
    assert [len(text) for text in rig.heard["activity"]] == [20_000_000]
    assert rig.heard["output"][0] == "warning \ufffd"


def test_no_field_of_any_event_can_break_a_turn(fake, no_loop_watch):
    call = {"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "ls"}}
    message = {"id": "m", "usage": USAGE, "content": [call, {"type": "text", "text": "hi"}]}
    printed = {"type": "tool_result", "content": [{"text": "a"}]}
    events = [
        INIT,
        {"type": "assistant", "message": message},
        {"type": "user", "message": {"content": [printed]}},
        {"type": "stream_event", "event": {"type": "message_delta", "usage": USAGE}},
        {"type": "control_request", "request_id": "r", "request": {"subtype": "can_use_tool", "tool_name": "mcp__a"}},
        {"type": "command_lifecycle", "command_uuid": "u", "state": "started"},
        {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1}},
        {"type": "system", "subtype": "api_retry", "attempt": 1, "retry_delay_ms": 1, "error_status": 500},
        {
            **RESULT,
            "is_error": None,
            "permission_denials": [{"tool_name": "Bash", "tool_input": {"command": "ls"}}],
            "model_usage_since_last_result": {"m": {"costUSD": 1, "inputTokens": 1}},
        },
    ]
    rng = random.Random(1)
    odd = [mutant for event in events[:-1] for mutant in mutants(event, rng)]
    odd += [mutant for mutant in mutants(events[-1], rng) if '"is_error": true' not in json.dumps(mutant)]
    rig = fake("print(open('events').read()); emit({**RESULT, 'result': 'last'})")
    (rig.cwd / "events").write_text("\n".join(map(json.dumps, odd)))
    result = rig.run()
    assert (result.text, result.failure) == ("last", None)
    for method in ("conversation", "activity", "output"):
        assert {type(value) for value in rig.heard[method]} == {str}


def test_an_old_cli_that_works_is_not_refused_for_its_number(fake):
    health = fake(version="2.1.99 (Claude Code)").probe()
    assert (health.ready, health.version) == (True, "2.1.99")
    assert "older than" in health.notices[0] and "npm install" in health.notices[0]


@pytest.mark.parametrize(
    ("status", "login"),
    [
        ({"subscriptionType": "max"}, "your Claude Max subscription"),
        ({"subscriptionType": "max", "apiKeySource": "MY_KEY"}, "the API key from MY_KEY (metered)"),
        ({"apiProvider": "bedrock"}, "your bedrock account (metered)"),
        ({}, "your Claude login"),
    ],
)
def test_probe_says_who_pays(fake, status, login):
    health = fake(status=status).probe()
    assert (health.ready, health.login) == (True, login)


def test_state_paths_never_open_up_home(fake, home, monkeypatch):
    adapter = fake().adapter
    for folder in (home, home.parent):
        (folder / ".credentials.json").touch()
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder))
        assert folder / "projects" in adapter.state_paths()
        assert not any(home.is_relative_to(path) for path in adapter.state_paths())
