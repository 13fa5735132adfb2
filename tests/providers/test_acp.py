"""`custom` with `protocol = "acp"`: a real ACP agent, and scripted ones for the corners of the protocol."""

import json
import random

import pytest

from loki.providers.base import FailureKind, Result, Steer
from tests.kit.standin import say, steps, write
from tests.providers.rig import Rig, mutants, until
from tests.providers.scripted import AGENT, install


@pytest.fixture
def fake(home, tmp_path):
    def make(body="", agent=AGENT, **settings):
        env = install(tmp_path / "agent", agent + body)
        return Rig("custom", tmp_path, env, custom={"command": ["agent"], "protocol": "acp"}, **settings)

    return make


@pytest.mark.slow
def test_a_real_agent_works_under_custom(real, model, home):
    rig = real("gemini", "custom", custom={"command": "GEMINI_CLI_NO_RELAUNCH=1 gemini --acp", "protocol": "acp"})
    rig.writable.append(home / ".gemini")  # as `[sandbox] writable` would
    model.script = steps(write("a.txt", "a"), say("Done."))
    assert rig.run() == Result("Done.")
    assert (rig.cwd / "a.txt").read_text() == "a" and rig.heard["conversation"]
    usage = rig.heard["spent"][-1]
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (2000, 800, 200)


def test_messages_are_whole_and_every_request_is_answered(fake):
    rig = fake(
        "say('sec'); update('usage_update', used=70); say('ret')\n"
        "assert may('edit')['result']['outcome']['optionId'] == 'allow_once'\n"
        "assert 'error' in ask('fs/read_text_file', path='/etc/hostname')\n"
        "say('Done.'); say('Not mine.', 'other')\n"
        "end(usage={'inputTokens': 5, 'cachedReadTokens': 3, 'outputTokens': 2, 'totalTokens': 10})"
    )
    assert rig.run() == Result("Done.")
    assert rig.heard["activity"] == ["secret", "Done."]
    assert rig.heard["spent"][-1].unpriced_tokens == 10
    assert not rig.heard["conversation"], "it cannot load one, so each turn must bring the whole brief"
    assert (rig.probe().ready, rig.probe().version) == (True, "99.0.0")


def test_a_note_that_the_api_refuses_gets_no_receipt(fake):
    rig = fake(
        "say('Busy.')\n"
        "while 'result' in may('execute'): pass\n"
        "assert json.loads(input())['result']['outcome'] == {'outcome': 'cancelled'}\n"
        "end('cancelled')\n"
        "assert 'use tabs' in serve(replies, until='session/prompt')['prompt'][0]['text']\n"
        "emit({'id': request['id'], 'error': {'code': 429, 'message': 'Slow down.'}})"
    )

    async def note():
        await until(lambda: rig.heard["accepted"])
        rig.inbox.put_nowait(Steer("n1", "use tabs"))

    assert rig.run(meanwhile=note).failure.kind is FailureKind.LIMIT
    assert not rig.heard["delivered"]


@pytest.mark.parametrize(
    ("body", "trouble", "words"),
    [
        ("emit({'id': request['id'], 'error': {'code': -32000}})", FailureKind.UNAVAILABLE, "not logged in"),
        (
            "emit({'id': request['id'], 'error': {'code': -32603, 'data': {'details': 'oops'}}})",
            FailureKind.OTHER,
            "oops",
        ),
        ("end('max_tokens')", FailureKind.CONTEXT, "too long"),
        ("say('429 rate limit exceeded'); end('refusal')", FailureKind.OTHER, "refusal"),
        ("sys.exit('out of cheese')", FailureKind.OTHER, "out of cheese"),
    ],
)
def test_classes_a_failure(fake, body, trouble, words):
    failure = fake(body).run().failure
    assert failure.kind is trouble and words in failure.message


def test_a_command_that_is_no_acp_agent_is_named(fake):
    rig = fake(agent="serve({}, until='never')")
    assert "Agent Client Protocol" in rig.probe().problem
    (rig.root / "agent").chmod(0o644)
    assert rig.run().failure.kind is FailureKind.UNAVAILABLE


def test_no_field_of_any_message_can_break_a_turn(fake, no_loop_watch):
    call = {"toolCallId": "c", "kind": "edit", "title": "t", "locations": [{"path": "a"}]}
    done = {**call, "sessionUpdate": "tool_call_update", "status": "failed", "content": [{"content": {"text": "a"}}]}
    chunk = {"sessionUpdate": "agent_message_chunk", "content": {"text": "a"}}
    messages = [{"method": "session/update", "params": {"sessionId": "S", "update": each}} for each in (chunk, done)]
    asked = {"toolCall": call, "options": [{"kind": "allow_once", "optionId": "a"}]}
    messages.append({"id": "x", "method": "session/request_permission", "params": asked})
    rng = random.Random(1)
    rig = fake("print(open('events').read()); update('tool_call', toolCallId='z'); say('last'); end()")
    (rig.cwd / "events").write_text("\n".join(json.dumps(odd) for each in messages for odd in mutants(each, rng)))
    assert rig.run() == Result("last")
