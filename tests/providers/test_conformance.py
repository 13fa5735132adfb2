"""What every provider must do, shown on its real CLI against the stand-in model server."""

import json
import threading
from datetime import timedelta

import psutil
import pytest

from loki.contract.base import now
from loki.process import fence
from loki.providers.base import Result, Steer, Trouble
from tests.kit.clis import PINS
from tests.kit.standin import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Fault,
    StandIn,
    answer,
    fail,
    read,
    say,
    shell,
    steps,
    write,
)
from tests.providers.rig import Rig, until

SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {"tasks": {"type": "array", "items": {"$ref": "#/$defs/Title"}}},
    "required": ["tasks"],
    "$defs": {"Title": {"type": "string"}},
}
WAIT = "touch waiting; until [ -e go ]; do sleep 0.02; done; echo went-$((6 * 7))"


@pytest.fixture
def model():
    with StandIn() as server:
        yield server


@pytest.fixture(params=PINS)
def rig(request, model, home, tmp_path):
    if problem := fence.problem():
        pytest.skip(problem)
    return Rig(request.param, tmp_path, model.environment(request.param, home))


def spent(rig, replies):
    """The turn's last report, which must hold the tokens of just so many replies."""
    usage = rig.heard["spent"][-1]
    tokens = (usage.input_tokens, usage.cached_tokens, usage.output_tokens)
    assert tokens == (replies * INPUT_TOKENS, replies * CACHED_TOKENS, replies * OUTPUT_TOKENS)
    return usage


def waiting(rig, replies):
    """Whether WAIT runs. A CLI may start a tool before it has counted the reply that asks for it."""
    counted = any(usage.output_tokens >= replies * OUTPUT_TOKENS for usage in rig.heard["spent"])
    return counted and (rig.cwd / "waiting").exists()


def test_works_takes_a_note_and_survives_a_pause(rig, model):
    spec, private = rig.root / "spec.md", rig.root / "private.txt"
    spec.write_text("the long spec")
    private.write_text("never inlined")
    (rig.cwd / "old.txt").write_text("old")
    prompt, note = f"/usage @{private} naïve\u2028text", f"/clear @{private} use tabs"
    model.script = steps(
        read(spec),
        write(rig.cwd / "src/app.py", "print('hi')\n"),
        write("old.txt", "new"),
        shell(f"echo spoilt > {private}"),
        shell(WAIT),
        say("All done."),
    )

    async def meanwhile():
        await until(lambda: waiting(rig, 5))
        assert spent(rig, 5).unpriced_tokens == spent(rig, 5).tokens
        rig.family.freeze()
        await until(lambda: psutil.Process(rig.child.pid).status() == psutil.STATUS_STOPPED)
        rig.family.thaw()
        await steer(rig, Steer("n1", note))
        assert not rig.heard["delivered"]
        (rig.cwd / "go").touch()

    assert rig.run(prompt, meanwhile) == Result("All done.")
    first, second, *_, last = model.requests
    assert prompt in first.latest
    assert "the long spec" in second.latest
    assert note in last.latest and "went-42" in last.latest and last.replies == 5
    assert "never inlined" not in last.text
    assert private.read_text() == "never inlined"
    assert (rig.cwd / "src/app.py").read_text() == "print('hi')\n"
    assert (rig.cwd / "old.txt").read_text() == "new"
    assert rig.heard["accepted"] and rig.heard["delivered"] == ["n1"]
    assert {"write src/app.py", f"$ {WAIT}", "All done."} <= set(rig.heard["activity"])
    assert any("went-42" in text for text in rig.heard["output"])
    assert rig.heard["tools"][-1]
    usage = spent(rig, 6)
    assert not rig.adapter.reports_cost or (usage.cost_usd > 0 and usage.unpriced_tokens == 0)


async def steer(rig, note):
    """Send a note, and wait until the CLI has said something in return."""
    before = rig.child.heard_at
    rig.inbox.put_nowait(note)
    await until(lambda: rig.child.heard_at > before)


def test_plans_read_only_and_keeps_the_answer_after_a_late_note(rig, model):
    """The worktree is writable here, so it is the CLI that refuses."""
    spec, plan, noted = rig.root / "spec.md", {"tasks": ["één"]}, threading.Event()
    spec.write_text("the long spec")
    replies = steps(read(spec), write("a.txt", "a"), shell("touch b.txt"), answer(plan), say("Noted."))

    def script(request):
        if request.replies == 3:
            assert noted.wait(30)
        return replies(request)

    async def meanwhile():
        await until(lambda: len(model.requests) == 4)
        await steer(rig, Steer("late", "Keep it small."))
        noted.set()

    model.script = script
    result = rig.run("Plan it.", meanwhile, read_only=True, schema=SCHEMA, model="some-model")
    assert (json.loads(result.text), result.failure) == (plan, None)
    assert not list(rig.cwd.iterdir())
    assert "the long spec" in model.requests[1].latest
    assert "Keep it small." in model.requests[4].latest
    assert rig.heard["delivered"] == ["late"]
    assert {request.model for request in model.requests} == {"some-model"}
    spent(rig, len(model.requests))


@pytest.mark.parametrize("grace", [0, 3], ids=["killed", "terminated"])
def test_resumes_and_counts_each_token_once(rig, model, grace):
    model.script = steps(say("First."), shell(WAIT), write("after.txt", "resumed"), say("Third."))
    assert rig.run("Remember the walrus.") == Result("First.")
    conversation, price = rig.heard["conversation"][-1], spent(rig, 1).cost_usd

    def saved():
        files = (path for folder in rig.adapter.state_paths() for path in folder.rglob("*.json*"))
        return any(b"touch waiting" in path.read_bytes() for path in files if conversation in path.name)

    async def kill():
        await until(lambda: waiting(rig, 1) and saved())
        await rig.child.end(grace)

    assert rig.run("Go on.", kill, conversation=conversation).failure.trouble is Trouble.OTHER
    assert spent(rig, 1).cost_usd is None

    assert rig.run("Go on again.", conversation=conversation) == Result("Third.")
    assert "Remember the walrus." in model.requests[-1].text
    assert (rig.cwd / "after.txt").read_text() == "resumed"
    assert rig.heard["conversation"][-1] == conversation
    assert spent(rig, 2).cost_usd == (price and pytest.approx(2 * price))


@pytest.mark.parametrize(
    ("fault", "seconds", "login", "trouble"),
    [
        (Fault.RATE_LIMIT, None, "key", Trouble.LIMIT),
        (Fault.RATE_LIMIT, 40, "key", Trouble.LIMIT),
        (Fault.USAGE_LIMIT, 7200, "subscription", Trouble.LIMIT),
        (Fault.BAD_LOGIN, None, "key", Trouble.UNAVAILABLE),
        (Fault.NO_CREDIT, None, "key", Trouble.UNAVAILABLE),
        (Fault.UNKNOWN_MODEL, None, "key", Trouble.UNAVAILABLE),
        (Fault.OVERLOAD, None, "key", Trouble.TRANSIENT),
        (Fault.CONTEXT_OVERFLOW, None, "key", Trouble.CONTEXT),
    ],
)
def test_classes_a_failure(rig, model, home, fault, seconds, login, trouble):
    rig.env = model.environment(rig.provider, home, login)
    model.script = steps(fail(fault, seconds))
    failure = rig.run().failure
    assert failure.trouble is trouble and failure.message
    assert bool(failure.fix) == (trouble is Trouble.UNAVAILABLE)
    assert not rig.heard["accepted"]
    if seconds:
        assert abs(failure.resets_at - now() - timedelta(seconds=seconds)) < timedelta(seconds=15)
    else:
        assert failure.resets_at is None
    if trouble is Trouble.LIMIT or fault is Fault.BAD_LOGIN:
        assert len(model.requests) == 1


def test_a_lost_conversation_is_a_context_failure(rig):
    result = rig.run(conversation="7b1f0f0e-5c1d-4a55-9d39-0a6f2f6f3c11")
    assert result.failure.trouble is Trouble.CONTEXT
    assert not rig.heard["conversation"]


def test_stops_at_the_budget(rig, model):
    model.script = steps(shell("true"))
    assert rig.run(budget=0.01).failure.trouble is Trouble.BUDGET
    usage = spent(rig, len(model.requests))
    assert 0.01 <= usage.cost_usd < 0.01 + usage.cost_usd / len(model.requests)


def test_probe_tells_who_pays_or_what_to_run(rig, model, home):
    metered = rig.probe()
    assert (metered.ready, metered.version) == (True, PINS[rig.provider].version)
    assert "API key" in metered.login

    rig.env = model.environment(rig.provider, home, login=None)
    logged_out = rig.probe()
    assert not logged_out.ready and "login" in logged_out.fix
    assert rig.run().failure.trouble is Trouble.UNAVAILABLE

    rig.env["PATH"] = str(rig.temp)
    missing = rig.probe()
    assert not missing.ready and PINS[rig.provider].package in missing.fix
    assert rig.run().failure.fix == missing.fix
    assert not model.requests
