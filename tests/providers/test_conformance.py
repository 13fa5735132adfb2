"""What every provider must do, shown on its real CLI against the stand-in model server."""

import threading
from datetime import timedelta

import psutil
import pytest

from loki.contract.base import now
from loki.core.answers import Plan
from loki.providers.base import FailureKind, Result, Steer
from loki.supervisor.agents.structured import parse
from tests.kit.clis import PINS
from tests.kit.standin import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Fault,
    answer,
    fail,
    read,
    say,
    shell,
    steps,
    write,
)
from tests.providers.rig import each_cli, until

REPLY_TOKENS = INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS
WAIT = "touch waiting; until [ -e go ]; do sleep 0.02; done; echo went-4''2"
TASK = {"id": "a", "title": "één", "description": "", "dependsOn": [], "estimate": None, "check": None}
PLAN = {"requirements": [], "tasks": [TASK], "setup": None, "checks": []}


# Each start of Gemini CLI takes two seconds.
@pytest.fixture(params=each_cli())
def rig(request, real):
    name, version = request.param
    return real(name, version=version)


def spent(rig, replies):
    """The turn's last report, which must hold the tokens of just so many replies."""
    usage = rig.heard["spent"][-1]
    assert usage.tokens == replies * REPLY_TOKENS
    assert (usage.cached_tokens, usage.output_tokens) == (replies * CACHED_TOKENS, replies * OUTPUT_TOKENS)
    return usage


def waiting(rig, replies):
    """Whether WAIT runs. A CLI may start a tool before it has counted the reply that asks for it; Codex always does."""
    counted = any(usage.tokens >= replies * REPLY_TOKENS for usage in rig.heard["spent"])
    return (counted or rig.provider == "codex") and (rig.cwd / "waiting").exists()


async def steer(rig, note):
    """Send a note, and wait until a CLI that takes one at once has said something in return."""
    before = rig.child.heard_at
    rig.inbox.put_nowait(note)
    await until(lambda: rig.provider == "gemini" or rig.child.heard_at > before)


def test_works_takes_a_note_and_survives_a_pause(rig, model):
    spec, private = rig.root / "spec.md", rig.root / "private.txt"
    spec.write_text("the long spec")
    private.write_text("never inlined")
    (rig.cwd / "package.json").write_text("old")
    rig.env["PATH"] += ":/kept"
    prompt, note = f"/help @{private} naïve\u2028text", f"$help @{private} use tabs"
    replies = steps(
        read(spec),
        write(rig.cwd / "src/app.py", "print('hi')\n"),
        write("package.json", "{}\n"),
        shell(f"cat; echo $PATH > path; echo spoilt > {private}"),
        shell(WAIT),
        shell("touch unadvised"),
    )
    model.script = lambda request: say("All done.") if note in request.text else replies(request)

    async def meanwhile():
        await until(lambda: waiting(rig, 5))
        assert rig.heard["spent"][-1].tokens >= 4 * REPLY_TOKENS
        assert rig.heard["spent"][-1].cost_usd > 0
        await rig.family.pause()
        await until(lambda: psutil.Process(rig.child.pid).status() == psutil.STATUS_STOPPED)
        await rig.family.resume()
        await steer(rig, Steer("n1", note))
        assert not rig.heard["delivered"]
        (rig.cwd / "go").touch()

    assert rig.run(prompt, meanwhile) == Result("All done.")
    first, second, *_, last = model.requests
    assert prompt in first.latest
    assert "the long spec" in second.latest
    assert note in last.latest and prompt in last.text and "went-42" in last.text
    assert not (rig.cwd / "unadvised").exists()
    assert "never inlined" not in last.text
    assert private.read_text() == "never inlined"
    assert (rig.cwd / "src/app.py").read_text() == "print('hi')\n"
    assert (rig.cwd / "package.json").read_text() == "{}\n"
    assert ":/kept" in (rig.cwd / "path").read_text()
    assert rig.heard["accepted"] and rig.heard["delivered"] == ["n1"]
    assert {f"$ {WAIT}", "All done."} <= set(rig.heard["activity"])
    assert {"write src/app.py", "edit src/app.py"} & set(rig.heard["activity"])
    assert any("went-42" in text for text in rig.heard["output"])
    assert rig.heard["tools"][-1]
    assert not [name for name in first.tools if "agent" in name.lower() or "plan_mode" in name]
    usage = spent(rig, len(model.requests))
    assert usage.cost_usd > 0 and usage.unpriced_tokens == 0


def test_uses_the_named_model_and_keeps_a_structured_answer_after_a_late_note(rig, model):
    spec = rig.root / "spec.md"
    noted = threading.Event()
    spec.write_text("the long spec")
    replies = steps(read(spec), shell("touch a.txt"), shell("touch b.txt"), answer(PLAN), say("Noted."))

    def script(request):
        if request.replies == 3:
            assert noted.wait(30)
        return replies(request)

    async def meanwhile():
        await until(lambda: len(model.requests) == 4)
        await steer(rig, Steer("late", "/compact Keep it small."))
        noted.set()

    model.script = script
    result = rig.run("Plan it.", meanwhile, schema=Plan.model_json_schema(), model="some-model")
    assert (parse(result.text, Plan), result.failure) == (Plan.model_validate(PLAN), None)
    assert {path.name for path in rig.cwd.iterdir()} == {".git", "a.txt", "b.txt"}
    assert "the long spec" in model.requests[1].latest
    assert "/compact Keep it small." in model.requests[4].latest
    assert rig.heard["delivered"] == ["late"]
    assert {request.model for request in model.requests} == {"some-model"}
    spent(rig, len(model.requests))


def test_resumes_after_a_limit_and_each_kind_of_kill_and_counts_each_token_once(rig, model):
    turns = []
    saves_running_calls = not (rig.provider == "gemini" and rig.version)

    def turn(prompt, meanwhile=None):
        result = rig.run(prompt, meanwhile, conversation=turns[-1]["conversation"][-1] if turns else None)
        turns.append(rig.heard)
        return result

    def saved(grace):
        """Claude Code notes a call's start at once, and writes the conversation itself a moment later."""
        files = (path for folder in rig.adapter.state_paths() for path in folder.rglob("*.jsonl"))
        lines = (line for path in files for line in path.read_bytes().split(b"\n")[:-1])
        return any(f"round-{grace}".encode() in line and b'"call-started"' not in line for line in lines)

    model.script = steps(say("First."))
    assert turn("Remember the walrus.") == Result("First.")
    price = spent(rig, 1).cost_usd
    model.script = lambda request: shell("echo limit-4''2") if "Soon" in request.latest else fail(Fault.RATE_LIMIT)
    limit = turn("Soon limited.").failure
    assert (limit.kind, limit.resets_at, len(model.requests)) == (FailureKind.LIMIT, None, 3)
    for grace in (0, 3):

        async def kill(grace=grace):
            await until(lambda: waiting(rig, 1) and (saved(grace) or not saves_running_calls))
            await rig.child.end(grace)

        def script(request, grace=grace):
            """Gemini may ask once more on its way out."""
            return shell(f"{WAIT} round-{grace}") if f"Go on, {grace}." in request.latest else fail(Fault.OVERLOAD)

        model.script = script
        assert turn(f"Go on, {grace}.", kill).failure
        (rig.cwd / "waiting").unlink()

    model.script = lambda request: write("after.txt", "resumed\n") if "Last" in request.latest else say("Third.")
    assert turn("Last round.") == Result("Third.")
    for words in ("Remember the walrus.", "limit-42", "Go on, 0.", "Go on, 3."):
        assert words in model.requests[-1].text
    for call in ("round-0", "round-3"):
        assert call in model.requests[-1].text or not saves_running_calls
    assert (rig.cwd / "after.txt").read_text() == "resumed\n"
    assert "First." not in rig.heard["activity"]
    reports = [heard["spent"][-1] for heard in turns if heard["spent"]]
    forgotten = rig.provider == "codex"  # the reply whose command was running at the SIGKILL
    assert sum(usage.tokens for usage in reports) == (6 - forgotten) * REPLY_TOKENS
    assert sum(usage.cost_usd or 0 for usage in reports) == pytest.approx((6 - forgotten) * price)


@pytest.mark.parametrize(
    ("fault", "seconds", "login", "trouble"),
    [
        (Fault.RATE_LIMIT, 25, "key", FailureKind.LIMIT),
        (Fault.USAGE_LIMIT, 7200, "subscription", FailureKind.LIMIT),
        (Fault.BAD_LOGIN, None, "key", FailureKind.UNAVAILABLE),
        (Fault.NO_CREDIT, None, "key", FailureKind.UNAVAILABLE),
        (Fault.UNKNOWN_MODEL, None, "key", FailureKind.UNAVAILABLE),
        (Fault.OVERLOAD, None, "key", FailureKind.TRANSIENT),
        (Fault.CONTEXT_OVERFLOW, None, "key", FailureKind.CONTEXT),
    ],
)
def test_classes_a_failure(rig, model, fault, seconds, login, trouble):
    rig.env = rig.env_for(login)
    model.script = steps(fail(fault, seconds))
    failure = rig.run().failure
    assert failure.kind is trouble and failure.message
    assert bool(failure.fix) == (trouble is FailureKind.UNAVAILABLE)
    assert not rig.heard["accepted"]
    if seconds:
        assert abs(failure.resets_at - now() - timedelta(seconds=seconds)) < timedelta(seconds=15)
    else:
        assert failure.resets_at is None
    if trouble is FailureKind.LIMIT:
        assert len(model.requests) == 1
    if fault is Fault.BAD_LOGIN:
        assert len(model.requests) <= 2


def test_a_lost_conversation_is_a_context_failure(rig):
    result = rig.run(conversation="7b1f0f0e-5c1d-4a55-9d39-0a6f2f6f3c11")
    assert result.failure.kind is FailureKind.CONTEXT
    assert not rig.heard["conversation"]


def test_stops_at_the_budget(rig, model):
    model.script = steps(shell("true"))
    assert rig.run(budget=0.01).failure.kind is FailureKind.BUDGET
    usage = rig.heard["spent"][-1]
    replies = usage.tokens // REPLY_TOKENS
    assert 0.01 <= usage.cost_usd < 0.01 + usage.cost_usd / replies
    assert replies >= len(model.requests) - 1  # Codex tells of a reply once the next request is under way


def test_probe_tells_who_pays_or_what_to_run(rig, model):
    metered = rig.probe()
    assert (metered.ready, metered.version) == (True, rig.version or PINS[rig.provider].version)
    assert "API key" in metered.login

    rig.env = rig.env_for(None)
    logged_out = rig.probe()
    assert not logged_out.ready and "login" in logged_out.fix
    assert rig.run().failure.kind is FailureKind.UNAVAILABLE

    rig.env["PATH"] = str(rig.temp)
    missing = rig.probe()
    assert not missing.ready and PINS[rig.provider].package in missing.fix
    assert rig.run().failure.fix == missing.fix
    assert not model.requests

    old = rig.temp / rig.provider
    old.write_text('#!/bin/sh\n[ "$1" = --version ] && echo 0.1.0\n')
    old.chmod(0o755)
    outdated = rig.probe()
    assert not outdated.ready and "0.1.0 is too old" in outdated.problem
    assert PINS[rig.provider].package in outdated.fix
