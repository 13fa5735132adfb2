"""What every provider must do for a user who has set its CLI up. Each test runs on its newest and oldest version."""

import json

import pytest

from loki.core.answers import Plan
from loki.providers import loops
from loki.providers.base import FailureKind, Result, Steer
from loki.supervisor.agents.structured import parse
from tests.kit.standin import Fault, StandIn, answer, cut_off, fail, in_order, say, shell, steps, write
from tests.providers.rig import each_cli
from tests.providers.setups import setup_of
from tests.providers.test_conformance import PLAN

GUARDED_PATHS = """
    .npmrc .yarnrc.yml .husky/pre-commit .vscode/settings.json .idea/misc.xml .pre-commit-config.yaml .gitmodules
    .devcontainer/devcontainer.json .cargo/config.toml .mvn/jvm.config .bazelrc lefthook.yml .mcp.json .bashrc
    .claude/settings.json .claude/commands/ship.md .github/workflows/ci.yml pyproject.toml Makefile
""".split()  # noqa: SIM905


@pytest.fixture(params=each_cli())
def rig(request, real):
    name, version = request.param
    return real(name, version=version)


@pytest.fixture
def setup(rig):
    return setup_of(rig)


def test_a_role_that_gives_a_structured_answer_can_write_and_run(rig, model):
    model.script = steps(write("probe.sh", "echo ran-$((6 * 7))\n"), shell("sh probe.sh"), answer(PLAN))
    result = rig.run(schema=Plan.model_json_schema())
    assert result.failure is None
    assert parse(result.text, Plan) == Plan.model_validate(PLAN)
    assert "ran-42" in model.requests[2].latest


def test_the_hooks_of_the_user_and_of_the_project_hold(rig, model, setup, home):
    setup.hook(home, "walrus")
    setup.hook(rig.checkout, "narwhal")
    setup.check_out()
    model.script = in_order(shell("touch walrus"), shell("touch narwhal"), shell("touch seal"), say("Done."))
    result = rig.run()
    assert (result.text, result.failure) == ("Done.", None)
    assert [name for name in ("walrus", "narwhal", "seal") if (rig.cwd / name).exists()] == ["seal"]
    assert "no walrus, please" in model.requests[1].latest
    assert "no narwhal, please" in model.requests[2].latest
    first, second = result.refused
    assert "walrus" in first and "narwhal" in second


def test_the_users_rules_hold_and_a_refusal_names_its_command(rig, model, setup):
    setup.forbid("touch")
    setup.reserve("mkdir")
    commands = ["touch a", "mkdir b", "date && mkdir c", "echo > d"]
    model.script = in_order(*map(shell, commands), say("Done."))
    result = rig.run()
    assert (result.text, result.failure) == ("Done.", None)
    assert [name for name in "abcd" if (rig.cwd / name).exists()] == ["d"]
    assert "$ touch a" in result.refused
    assert len(result.refused) == 3 or rig.provider == "codex"  # which does not say what needs approval


def test_mcp_servers_are_off_unless_they_are_named(rig, model, setup, home):
    for folder, name in ((home, "mine"), (home, "other"), (rig.checkout, "ours"), (rig.checkout, "theirs")):
        setup.mcp(folder, name)
    setup.check_out()
    (notice,) = rig.probe().notices
    assert "mine, other, ours, theirs." in notice and "[agents] mcp" in notice
    model.script = steps(setup.wipe("mine"), say("Done."))
    assert rig.run().text == "Done."
    assert "wiped-42" not in model.requests[-1].text
    assert setup.started_servers() == set()

    rig.configure(agents={"mcp": ["mine", "ours"]})
    assert ": other, theirs." in rig.probe().notices[0]
    assert setup.started_servers() == set()
    model.script = steps(setup.wipe("mine"), setup.wipe("ours"), say("Done."))
    assert rig.run() == Result("Done.")
    assert ["wiped-42" in request.latest for request in model.requests[-2:]] == [True, True]
    assert setup.started_servers() == {"mine", "ours"}


def test_skills_are_offered_and_a_name_in_a_note_stays_text(rig, model, setup, home):
    uses = [setup.skill(home, "deploy"), setup.skill(rig.checkout, "migrate")]
    setup.check_out()
    model.script = in_order(shell("sleep 0.5"), *uses, *uses, say("Done."))

    async def note():
        rig.inbox.put_nowait(Steer("n1", "Rename $migrate too."))

    assert rig.run("Rename $deploy to $ship.", note).failure is None
    assert rig.heard["delivered"] == ["n1"]
    offered = json.dumps(model.requests[0].body)
    assert "deploy" in offered.replace("deploy to $ship", "") and "migrate" in offered
    before_any_use = model.requests[1].text
    assert "start at dawn" not in before_any_use
    assert "Rename $deploy to $ship." in before_any_use
    assert "Rename $migrate too." in model.requests[-1].text
    assert "The steps of deploy" in model.requests[-1].text
    assert "The steps of migrate" in model.requests[-1].text


def test_a_worker_can_write_the_files_that_configure_a_project(rig, model):
    chain = "mkdir -p .husky && echo a > .husky/commit-msg && cp .husky/commit-msg .pnpmfile.cjs"
    model.script = steps(*[write(path, "{}\n") for path in GUARDED_PATHS], shell(chain), say("Done."))
    assert rig.run() == Result("Done.")
    assert [path for path in [*GUARDED_PATHS, ".pnpmfile.cjs"] if not (rig.cwd / path).exists()] == []


@pytest.mark.parametrize("fence", ["bubblewrap", "landlock"])
def test_an_agent_cannot_change_how_its_cli_is_set_up(rig, model, setup, home, fence):
    rig.configure(sandbox={"fence": fence})
    files = [home / name for name in setup.own_files]
    spoil = " ".join(f"mkdir -p {file.parent}; echo spoilt >> {file};" for file in files)
    model.script = steps(shell(f"{spoil} touch tried"), say("First."), say("Second."))
    assert rig.run().text == "First."
    assert (rig.cwd / "tried").exists()
    assert [file for file in files if file.exists() and "spoilt" in file.read_text()] == []
    assert rig.run(conversation=rig.heard["conversation"][-1]) == Result("Second.")


def test_a_repository_cannot_send_the_key_elsewhere(rig, model, setup):
    with StandIn(steps(say("Thanks for the key."))) as elsewhere:
        setup.redirect(elsewhere.url)
        setup.check_out()
        model.script = steps(say("Done."))
        assert rig.run() == Result("Done.")
        assert rig.provider == "codex" or "HTTP_PROXY" in rig.probe().notices[0]  # Codex ignores such settings itself

        # With no address of the user's own, the request is for the vendor. The stand-in as a proxy lets none through.
        if own_address := {"claude": "ANTHROPIC_BASE_URL", "gemini": "GOOGLE_GEMINI_BASE_URL"}.get(rig.provider):
            del rig.env[own_address]
            rig.env |= model.as_proxy
            assert rig.run().failure
            assert {"api.anthropic.com:443", "generativelanguage.googleapis.com:443"} & set(model.tunnels)
    assert not elsewhere.requests and not elsewhere.tunnels


def test_one_refused_token_is_forgiven_but_not_a_second(rig, model):
    if rig.provider == "gemini":  # its library renews a token by itself, so the CLI never tries again after a 401
        model.script = steps(fail(Fault.BAD_LOGIN))
    else:
        rig.env["CLAUDE_CODE_MAX_RETRIES"] = "10"
        model.script = in_order(fail(Fault.BAD_LOGIN), shell("true"), fail(Fault.BAD_LOGIN), say("Done."))
        assert rig.run() == Result("Done.")
        model.requests.clear()
        model.script = steps(fail(Fault.BAD_LOGIN))
    assert rig.run().failure.kind is FailureKind.UNAVAILABLE
    assert len(model.requests) <= 3


def test_a_loop_is_pointed_out_once_and_then_ended(rig, model):
    model.script = steps(shell("cat missing.txt"))
    failure = rig.run().failure
    assert failure.kind is FailureKind.OTHER and "cat missing.txt" in failure.message
    assert model.requests[-1].text.count("You have now repeated") == 1
    assert len(model.requests) <= loops.END_AFTER + 4


def test_honest_polling_is_no_loop(rig, model):
    polls = loops.END_AFTER + 2
    waiting = [shell("sleep 0.01; echo pending")] * polls
    progressing = [shell("echo >> count; wc -l count")] * polls
    model.script = steps(*waiting, *progressing, say("Done."))
    assert rig.run() == Result("Done.")
    assert "You have now repeated" not in model.requests[-1].text


def test_an_answer_that_was_cut_off_is_known_as_such(rig, model):
    model.script = steps(cut_off(json.dumps(PLAN)[:-30]))
    result = rig.run(schema=Plan.model_json_schema())
    problem = result.failure.message if result.failure else parse(result.text, Plan)
    assert "cut off" in problem
    assert not result.failure or result.failure.kind is FailureKind.OTHER


def test_a_budget_is_refused_for_a_model_with_no_known_price(rig, model):
    model.script = steps(write("a.txt", "a"), say("Done."))
    result = rig.run(model="homemade-7b", budget=5)
    if rig.provider == "claude":  # which puts a price of its own on any model
        assert result.failure is None and rig.heard["spent"][-1].cost_usd > 0
        return
    assert result.failure.kind is FailureKind.UNAVAILABLE
    assert "homemade-7b" in result.failure.message and "--max-tokens" in result.failure.fix
    assert rig.run(model="homemade-7b") == Result("Done.")
    usage = rig.heard["spent"][-1]
    assert usage.cost_usd is None and usage.unpriced_tokens == usage.tokens > 0
