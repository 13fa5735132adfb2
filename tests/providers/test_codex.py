"""What only Codex has, and a scripted app server for what the real one cannot be made to do."""

import json
import random
import socket

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loki.core.answers import Plan, Review
from loki.providers.base import FailureKind, Result
from loki.providers.codex.strict import strict
from tests.kit.standin import say, shell, steps
from tests.providers.rig import Rig, mutants
from tests.providers.scripted import install

SERVER = """
replies = {"account/read": {"account": {"type": "chatgpt", "planType": "pro"}}, "thread/start": {"thread": {"id": "T"}}}
def tell(method, thread="T", **params):
    emit({"method": method, "params": {"threadId": thread, **params}})
def finish(text, thread="T"):
    tell("item/completed", thread, item={"type": "agentMessage", "text": text})
    tell("turn/completed", thread, turn={"status": "completed"})
serve(replies, until="turn/start")
emit({"id": request["id"], "result": {}})
"""


@pytest.fixture
def fake(home, tmp_path):
    return lambda body="": Rig("codex", tmp_path, install(tmp_path / "codex", SERVER + body))


@pytest.mark.slow
def test_a_stored_login_pays_and_commands_keep_the_marker_in_a_moved_worktree(real, model, home):
    rig = real("codex")
    config = home / ".codex/config.toml"
    config.write_text('shell_environment_policy.inherit = "core"\n' + config.read_text())
    (home / ".codex/auth.json").write_text('{"OPENAI_API_KEY": "stored-key"}')
    (rig.cwd / "AGENTS.md").write_text("We indent with tabs.")
    (rig.cwd / ".codex").mkdir()
    (rig.cwd / ".codex/config.toml").write_text('[mcp_servers.m]\ncommand = "touch"\nargs = ["served"]\n')
    assert "codex login" in rig.probe().login
    model.script = steps(say("First."), shell('echo "$LOKI_OWNER" > marker'), say("Done."))
    assert rig.run() == Result("First.")
    assert "We indent with tabs." in model.requests[0].text and not (rig.cwd / "served").exists()

    rig.cwd = rig.writable[0] = rig.cwd.rename(rig.root / "moved")
    assert rig.run(conversation=rig.heard["conversation"][-1]) == Result("Done.")
    assert (rig.cwd / "marker").read_text().strip() == rig.child.marker
    assert {request.credential for request in model.requests} == {"stored-key"}


@pytest.mark.slow
def test_a_refused_connection_is_not_retried_for_ever(real, model, home):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model.url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert real("codex").run().failure.kind is FailureKind.TRANSIENT


def test_answers_every_request_and_minds_only_its_own_thread(fake, codex_protocol):
    rig = fake(
        "emit({'id': 0, 'method': 'item/tool/requestUserInput', 'params': {}})\n"
        "assert json.loads(input())['id'] == 0\n"
        "tell('thread/tokenUsage/updated', 'other', tokenUsage={'total': {'inputTokens': 9}})\n"
        "finish('theirs', 'other')\n"
        "tell('item/completed', item={'type': 'agentMessage', 'text': 'Which?', 'delivery': 'async'})\n"
        "for total in (5, 5, 0, 2):\n"
        "    tell('thread/tokenUsage/updated', tokenUsage={'total': {'inputTokens': total}})\n"
        "finish('mine')"
    )
    assert rig.run(schema={"type": "string"}) == Result("mine")
    assert rig.heard["spent"][-1].tokens == 7
    codex_protocol(json.loads(rig.sent[-1]))
    assert rig.probe().login == "your ChatGPT Pro subscription"


def test_no_field_of_any_notification_can_break_a_turn(fake, no_loop_watch):
    change = {"type": "fileChange", "changes": [{"path": "a", "kind": {"type": "add"}}]}
    command = {"type": "commandExecution", "command": "sh -c 'ls", "aggregatedOutput": "a"}
    lost = {"codexErrorInfo": {"responseStreamDisconnected": {"httpStatusCode": 500}}, "message": "lost"}
    notifications = [
        ("turn/started", {"turn": {"id": "U"}}),
        ("item/started", {"item": change}),
        ("item/started", {"item": command}),
        ("item/completed", {"item": command}),
        ("item/completed", {"item": {"type": "userMessage", "clientId": "n"}}),
        ("thread/tokenUsage/updated", {"tokenUsage": {"total": {"inputTokens": 1}}}),
        ("account/rateLimits/updated", {"rateLimits": {"primary": {"usedPercent": 100, "resetsAt": 1}}}),
        ("error", {"willRetry": True, "error": lost}),
    ]
    rng = random.Random(1)
    odd = [each for name, params in notifications for each in mutants({"method": name, "params": params}, rng)]
    rig = fake("print(open('events').read()); finish('last')")
    (rig.cwd / "events").write_text("\n".join(map(json.dumps, odd)))
    assert rig.run() == Result("last")


def fitting(schema, root):
    """Values of a strict schema, with the harmless words and numbers that a willing model would choose."""
    match schema:
        case {"$ref": name}:
            return fitting(root["$defs"][name.rpartition("/")[2]], root)
        case {"anyOf": choices}:
            return st.one_of([fitting(each, root) for each in choices])
        case {"enum": choices}:
            return st.sampled_from(choices)
        case {"properties": properties}:
            return st.fixed_dictionaries({name: fitting(each, root) for name, each in properties.items()})
        case {"items": items}:
            return st.lists(fitting(items, root), max_size=2)
    return st.just({"string": "word", "number": 1.5, "boolean": True, "null": None}[schema["type"]])


@pytest.mark.parametrize("shape", [Plan, Review])
@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_what_fits_the_strict_schema_is_a_valid_answer(shape, data):
    schema = strict(shape.model_json_schema())
    value = data.draw(fitting(schema, schema))
    jsonschema.validate(value, schema)
    assert shape.model_validate(value).model_dump() == value
