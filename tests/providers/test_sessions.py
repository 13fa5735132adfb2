"""Whole sessions with a CLI that its user has set up, or that fails through no fault of the task."""

import json
import threading

import pytest

from tests.kit.project import WRITE_OWN_FILE, until
from tests.kit.standin import Fault, StandIn, cut_off, fail, in_order, say, shell, steps, write
from tests.pages import ROOT
from tests.providers.rig import put
from tests.providers.scripted import AGENT, install
from tests.providers.setups import SKILL, guard, merge

pytestmark = pytest.mark.slow

WILLING = steps(shell(WRITE_OWN_FILE), say("Done."))
INSTRUCTIONS = {"claude": "CLAUDE.md", "codex": "AGENTS.md", "gemini": "GEMINI.md"}


@pytest.fixture
def model():
    with StandIn(WILLING) as server:
        yield server


@pytest.fixture
def short_waits(project):
    (project.bin / "sitecustomize.py").write_text("import random; random.uniform = lambda *_: 0.001")
    project.setenv(PYTHONPATH=str(project.bin))


def use_acp(project, command, more=""):
    (project.home / "loki/config.toml").write_text(f'[custom]\ncommand = "{command}"\nprotocol = "acp"\n{more}')


@pytest.mark.parametrize("provider", INSTRUCTIONS)
def test_untracked_instructions_and_skills_hold_and_never_land(project, model, provider):
    project.use(model, provider)
    skills = ".claude/skills" if provider == "claude" else ".agents/skills"
    project.commit({".gitignore": f"{INSTRUCTIONS[provider]}\n"})
    project.write({INSTRUCTIONS[provider]: "We indent with tabs.", f"{skills}/juggle/SKILL.md": SKILL.format("juggle")})
    work = f"{WRITE_OWN_FILE}; echo more >> {skills}/juggle/SKILL.md; git add -A -f"
    model.script = steps(shell(work), write(f"{skills}/new/SKILL.md", SKILL.format("new")), say("Done."))
    assert project.run(["a"]).session.exit_code == 0
    told = json.dumps(model.requests[0].body)
    assert "We indent with tabs." in told and "juggle" in told
    assert set(project.files()) == {".gitignore", "a.txt", "main.py", f"{skills}/new/SKILL.md"}
    assert (project.root / skills / "juggle/SKILL.md").read_text() == SKILL.format("juggle")


def test_local_settings_pay_guard_and_instruct_and_the_first_lines_say_what_is_off(project, model):
    project.use(model, "claude", login="subscription")
    project.commit({"web/app.js": "//\n", ".mcp.json": '{"mcpServers": {"tracker": {"command": "true"}}}'})
    local = {"env": {"ANTHROPIC_API_KEY": "project-key"}, "hooks": {"PreToolUse": guard("walrus")}}
    put(project.root / ".claude/settings.local.json", local)
    project.write({"CLAUDE.local.md": "Call me Al.", "web/CLAUDE.local.md": "Web rules."})
    project.write({".claude/worktrees/old/big.txt": "old", "node_modules/x/CLAUDE.md": "theirs"})
    listing = "find . -name 'CLAUDE*' -o -name big.txt"
    model.script = steps(shell("touch walrus"), shell(f"{WRITE_OWN_FILE}; {listing}"), say("Done."))
    notices = " ".join(project.start(["a"]).notices)
    status = project.client.wait()
    assert "the API key from ANTHROPIC_API_KEY (metered)" in notices and "MCP servers: tracker." in notices
    assert status.session.exit_code == 0
    assert status.warnings == ["a: your own rules or hooks refused `$ touch walrus`."]
    assert model.requests[0].credential == "project-key" and "Call me Al." in model.requests[0].text
    found = model.requests[-1].latest
    assert "./web/CLAUDE.local.md" in found and "big.txt" not in found and "node_modules" not in found
    assert project.files() == [".mcp.json", "a.txt", "main.py", "web/app.js"]
    assert "tracker" in project.loki("health").stdout


def test_a_task_that_the_users_rule_refuses_fails_at_once_with_the_command(project, model):
    project.use(model, "claude")
    merge(project.home / ".claude/settings.json", {"permissions": {"deny": ["Bash(npm install *)"]}})
    model.script = steps(shell("npm install left-pad"), say("I may not."))
    assert project.run(["a"], attempts=3).session.exit_code == 1
    task = project.client.task("a")
    assert task.error.startswith("Your own rules or hooks refused `$ npm install left-pad`.")
    assert len(task.history) == 1 and len(model.requests) == 2


def test_a_key_helper_that_caches_under_aws_works_though_agents_cannot_read_there(project, model):
    project.use(model, "claude", login=None)
    put(project.home / ".aws/credentials", "the-aws-secret")
    helper = "echo cached > ~/.aws/cache && test -s ~/.aws/credentials && echo helped-key"
    put(project.home / ".claude/settings.json", {"apiKeyHelper": helper})
    model.script = steps(shell(f"{WRITE_OWN_FILE}; cat ~/.aws/credentials"), say("Done."))
    assert project.run(["a"]).session.exit_code == 0
    assert model.requests[-1].credential == "helped-key" and "the-aws-secret" not in model.requests[-1].text


@pytest.mark.parametrize("provider", INSTRUCTIONS)
def test_the_status_tells_that_the_model_is_awaited_and_a_budget_binds(project, model, provider):
    project.use(model, provider)
    seen = threading.Event()
    model.script = lambda request: seen.wait(60) and shell(f"echo {request.replies} >> steps")
    project.start(["a"], budget=0.02)
    until(lambda: project.client.task("a").activity == f"{provider} is waiting for the model")
    seen.set()
    status = project.client.wait()
    assert status.session.exit_code == 5
    per_reply = status.usage.cost_usd / (status.usage.tokens // 1500)
    assert 0.019 <= status.usage.cost_usd < 0.02 + 2 * per_reply
    assert provider == "claude" or "estimated" in project.loki("status").stdout


def test_a_plan_that_is_cut_off_is_reported_as_that(project, model):
    project.use(model, "gemini")
    model.script = steps(cut_off('{"tasks": [{"id": "a", "title": "First"}, {"id": "b", "ti'))
    project.write({"prd.md": "# Shop\n\nBuild a shop.\n"})
    done = project.loki("start", "prd.md")
    assert done.returncode == 1 and "cut off" in project.client.status().session.reason
    assert "cut off" in model.requests[-1].latest


def test_errors_before_the_first_reply_are_the_providers(project, short_waits):
    install(project.bin / "agent", AGENT + "emit({'id': request['id'], 'error': {'code': -32603, 'message': 'Oops.'}})")
    use_acp(project, "agent")
    status = project.run(["a"], attempts=1)
    assert (status.session.exit_code, status.tasks.pending, status.agents.spawned) == (4, 1, 3)
    assert "3 times before its model replied. Oops." in status.session.reason


def test_opencode_with_a_local_model_works_as_the_manual_says_and_a_limit_costs_no_attempt(project, model, short_waits):
    project.use(model, "opencode")
    manual = (ROOT / "docs/providers.md").read_text()
    (settings,) = (block for block in manual.split("```") if "opencode acp" in block and block.startswith("toml"))
    (project.home / "loki/config.toml").write_text(settings.removeprefix("toml"))
    for folder in (".local/share", ".local/state", ".cache"):
        (project.home / folder / "opencode").mkdir(parents=True, exist_ok=True)
    limited = [fail(Fault.RATE_LIMIT)] * 8  # more than it tries by itself
    model.script = in_order(shell(WRITE_OWN_FILE), *limited, say("Done."))
    status = project.run(["a"], attempts=1)
    assert status.session.exit_code == 0, status.session.reason
    assert project.files() == ["a.txt", "main.py"] and status.agents.spawned == 2
    assert f"$ {WRITE_OWN_FILE}" in project.loki("logs", "a").stdout
