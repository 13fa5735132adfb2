"""Limits, logins and budgets, in whole sessions with the real `claude` and a stand-in model."""

import os
import re
import signal
import threading
from datetime import timedelta

import pytest

from loki import LokiError
from loki.contract.base import now
from loki.contract.requests import LocalOptions
from tests.kit.project import WRITE_OWN_FILE, until
from tests.kit.standin import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Fault, StandIn, fail, say, shell
from tests.providers.scripted import AGENT, install

REPLY_TOKENS = INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS
HAIKU = {"model": "claude-haiku-4-5"}
PRICE = (INPUT_TOKENS * 1 + CACHED_TOKENS * 0.1 + OUTPUT_TOKENS * 5) / 1e6  # of a reply, at its list price
CHAIN = ["a", {"id": "b", "dependsOn": ["a"]}]
STEP = 'echo step >> "$LOKI_TASK_ID.log"'


def task_of(request):
    return re.search(r"Task (\w+):", request.text)[1]


def willing(request):
    return say("Done.") if "ran-42" in request.latest else shell(f"{WRITE_OWN_FILE}; echo ran-$((6 * 7))")


def after_a_step(reply):
    return lambda request: shell(STEP) if request.replies == 0 else reply


@pytest.fixture
def model(project):
    with StandIn(willing) as server:
        project.use(server, "claude", login="subscription")
        yield server


def events(project, type):
    return list(project.client.events(types=[type]))


def waits(project):
    return until(lambda: "Waiting for claude" in ((status := project.client.status()).session.reason or "") and status)


@pytest.mark.slow
def test_work_moves_to_a_fallback_with_its_files_and_comes_back(project, model):
    limited = after_a_step(fail(Fault.USAGE_LIMIT, 2))
    model.script = lambda request: limited(request) if task_of(request) == "a" else willing(request)
    project.agent(f"mark moved; await reset; cp a.log seen.log; {WRITE_OWN_FILE}")
    project.start([{"id": "a", "description": "Mind the walrus."}, CHAIN[1]], fallback=["custom"], attempts=1)
    project.marked("moved")
    until(lambda: any(event.data.until < now() for event in events(project, "provider:limited")))
    project.mark("reset")
    assert project.client.wait().session.exit_code == 0
    assert [(task.agent, task.attempts) for task in project.client.tasks()] == [("custom", 1), ("claude", 1)]
    assert project.show("seen.log") == "step"
    (prompt,) = project.prompts("a")
    assert "Mind the walrus." in prompt and "was interrupted" in prompt


@pytest.mark.slow
def test_a_limit_holds_every_worker_and_outlives_a_pause_and_a_kill(project, model):
    model.script = after_a_step(fail(Fault.USAGE_LIMIT, 7200))
    project.start(["a", "b"], jobs=1, attempts=1, **HAIKU)
    status = waits(project)
    (cooldown,) = status.cooldowns
    assert abs(cooldown.until - now() - timedelta(hours=2)) < timedelta(minutes=1)
    assert f"{cooldown.until.astimezone():%H:%M:%S}" in status.session.reason
    assert status.usage.cost_usd == pytest.approx(PRICE), "the turn that met the limit has its price"
    project.client.pause()
    project.client.resume()
    os.kill(waits(project).session.pid, signal.SIGKILL)
    project.client.wait()

    project.client.resume(options=LocalOptions(jobs=2))
    until(lambda: [task.activity for task in project.client.status().active_tasks] == [status.session.reason] * 2)
    assert waits(project).cooldowns == [cooldown]
    project.client.stop()

    assert project.resume(fallback=["custom"]).session.exit_code == 0
    assert len(model.requests) == 2 and len(events(project, "provider:limited")) == 1
    assert [task.attempts for task in project.client.tasks()] == [1, 1] and "a.log" in project.files()


@pytest.mark.slow
def test_retry_ends_a_wait_for_a_limit(project, model):
    model.script = lambda request: fail(Fault.USAGE_LIMIT, 7200)
    project.start(["a"], **HAIKU)
    waits(project)
    model.script = after_a_step(say("Done."))
    project.client.retry()
    assert project.client.wait().session.exit_code == 0


@pytest.mark.slow
def test_a_short_limit_an_overload_and_an_overflow_cost_no_attempt_and_no_token_is_lost(project, model):
    overload = fail(Fault.OVERLOAD)  # twice, since the CLI tries again once
    replies = [shell(STEP), fail(Fault.RATE_LIMIT, 2), shell(STEP), overload, overload, shell(STEP)]

    def script(request):
        if replies:
            return replies.pop(0)
        return (
            fail(Fault.CONTEXT_OVERFLOW) if request.conversation == model.requests[0].conversation else willing(request)
        )

    model.script = script
    status = project.run(["a"], attempts=1, **HAIKU)
    assert (status.session.exit_code, status.session.reason) == (0, None)
    task = project.client.task("a")
    assert task.attempts == 1 and project.show("a.log").split() == ["step"] * 3
    assert [len(events(project, f"provider:{each}")) for each in ("limited", "retried")] == [1, 1]
    assert len({request.conversation for request in model.requests if "Task a:" in request.text}) == 2
    assert status.usage == task.usage
    assert (task.usage.tokens, task.usage.unpriced_tokens) == (5 * REPLY_TOKENS, 0)
    assert task.usage.cost_usd == pytest.approx(5 * PRICE)


@pytest.mark.slow
def test_a_login_credit_or_model_fault_halts_once_and_fails_no_task(project, model):
    faults = {Fault.BAD_LOGIN: "claude auth login", Fault.NO_CREDIT: "Add credit", Fault.UNKNOWN_MODEL: "--model"}
    for number, (fault, fix) in enumerate(faults.items(), 1):
        model.script = lambda request, fault=fault: fail(fault)
        status = project.resume(jobs=1) if number > 1 else project.run(["a", "b"], attempts=1)
        assert (status.session.status, status.session.exit_code, status.tasks.pending) == ("stopped", 4, 2)
        assert fix in status.session.next_step and "loki resume" in status.session.next_step
        assert len(events(project, "session:stopped")) == number
    model.script = willing
    assert project.resume().session.exit_code == 0
    assert [task.attempts for task in project.client.tasks()] == [1, 1]


def test_an_outage_is_retried_a_bounded_number_of_times(project):
    """The supervisor's waits are shortened, and an ACP agent stands in for a CLI that would take seconds each time."""
    (project.bin / "sitecustomize.py").write_text("import random; random.uniform = lambda *_: 0.001")
    install(project.bin / "agent", AGENT + "emit({'id': request['id'], 'error': {'code': 503, 'message': 'Down.'}})")
    (project.home / "loki/config.toml").write_text('[custom]\ncommand = "agent"\nprotocol = "acp"')
    project.setenv(PYTHONPATH=str(project.bin))
    status = project.run(["a"], attempts=1)
    assert (status.session.exit_code, status.tasks.pending, status.agents.spawned) == (4, 1, 9)
    assert "9 tries: Down." in status.session.reason and status.usage.cost_usd is None


@pytest.mark.slow
def test_the_budget_binds_across_workers_and_a_higher_one_goes_on(project, model):
    model.script = lambda request: shell(STEP)
    budget = 6.5 * PRICE
    status = project.run(["a", "b", "c"], jobs=2, attempts=1, budget=budget, **HAIKU)
    assert (status.session.status, status.session.exit_code, status.tasks.pending) == ("stopped", 5, 3)
    assert "--budget" in status.session.next_step
    assert budget - 0.001 <= len(model.requests) * PRICE < budget + 2 * PRICE
    assert {task_of(request) for request in model.requests} == {"a", "b"}
    asked = len(model.requests)
    assert project.resume().session.exit_code == 5 and len(model.requests) == asked

    model.script = willing
    status = project.resume(budget=1)
    assert status.session.exit_code == 0 and {"a.log", "b.log", "c.txt"} <= set(project.files())
    assert status.usage.tokens == sum(task.usage.tokens for task in project.client.tasks())


@pytest.mark.slow
def test_a_killed_turn_keeps_its_tokens_and_counts_against_the_budget(project, model):
    held = threading.Event()

    def script(request):
        if task_of(request) == "a":
            return willing(request)
        if request.replies == 3:
            held.wait(30)
        return shell(STEP)

    model.script = script
    project.start(CHAIN, budget=1, **HAIKU)
    status = until(lambda: (each := project.client.status()).usage.tokens == 5 * REPLY_TOKENS and each)
    os.kill(status.session.pid, signal.SIGKILL)
    project.client.wait()
    held.set()
    status = project.resume(budget=4 * PRICE)
    assert status.session.exit_code == 5 and "about $" in status.session.reason
    assert (status.usage.cost_usd, status.usage.estimated_usd) == pytest.approx((5 * PRICE, 3 * PRICE))

    model.script = willing
    usage = project.resume(budget=1).usage
    assert (usage.tokens, usage.cost_usd) == (7 * REPLY_TOKENS, pytest.approx(7 * PRICE))


@pytest.mark.slow
def test_the_token_limit_stops_running_and_waiting_agents(project, model):
    project.use(model, "codex")
    codex = [{"id": id, "provider": "codex"} for id in "ab"]

    def script(request):
        if request.provider == "claude":
            return fail(Fault.USAGE_LIMIT, 7200)
        if task_of(request) == "a":
            return shell(f"{STEP}; touch $SCRATCH/a; sleep 600")
        until(lambda: project.client.status().cooldowns and (project.scratch / "a").exists())
        return shell(STEP)

    model.script = script
    status = project.run([*codex, "c"], attempts=1, max_tokens=3 * REPLY_TOKENS)
    assert (status.session.exit_code, status.tasks.pending) == (5, 3) and "--max-tokens" in status.session.next_step
    assert status.usage.tokens in (3 * REPLY_TOKENS, 4 * REPLY_TOKENS)
    assert status.usage.estimated_usd == status.usage.cost_usd > 0
    until(lambda: not project.processes())

    model.script = willing
    notices = project.client.resume(options=LocalOptions(max_tokens=10**6, fallback=["gemini", "custom"])).notices
    assert "does not cover custom" in notices[-2] and "fallback gemini is left out" in notices[-1]
    status = project.client.wait()
    assert status.session.exit_code == 0 and {"a.log", "b.log", "c.txt"} <= set(project.files())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tasks", "options"), [([{"id": "a", "provider": "custom"}], {}), (["a"], {"fallback": ["custom"]})]
)
def test_a_budget_is_refused_where_a_provider_reports_no_cost(project, model, tasks, options):
    with pytest.raises(LokiError, match=r"custom.*--max-tokens") as error:
        project.start(tasks, budget=1, **options)
    assert error.value.exit_code == 2 and not project.client.sessions()
