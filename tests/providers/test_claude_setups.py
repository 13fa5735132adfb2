"""What only Claude Code has, shown on its newest and its oldest version."""

import json
import subprocess
import time
from dataclasses import replace

import pytest

from loki.providers.base import FailureKind, Result
from tests.kit.clis import PINS
from tests.kit.standin import Fault, call, fail, say, shell, steps, write
from tests.providers.rig import put
from tests.providers.setups import ClaudeSetup, guard, merge

pytestmark = pytest.mark.slow


@pytest.fixture(params=[None, PINS["claude"].oldest], ids=["newest", "oldest"])
def rig(request, real):
    return real("claude", version=request.param)


def test_its_own_sandbox_gives_way_to_the_fence(rig, model, home):
    put(home / ".claude/settings.json", {"sandbox": {"enabled": True, "failIfUnavailable": True}})
    rig.configure(sandbox={"fence": "landlock"})
    model.script = steps(shell("touch ran"), say("Done."))
    assert rig.run() == Result("Done.")
    assert (rig.cwd / "ran").exists()


def test_a_command_may_take_as_long_as_a_check(rig, model):
    rig.configure(check_timeout="25m")
    model.script = steps(say("Done."))
    rig.run()
    (bash,) = (tool for tool in model.requests[0].body["tools"] if tool["name"] == "Bash")
    described = json.dumps(bash)
    assert "1500000" in described and "120000" not in described and "600000" not in described


def test_no_tool_waits_for_a_person_or_outlives_the_turn(rig, model):
    model.script = steps(say("Done."))
    rig.run()
    assert not [name for name in model.requests[0].tools if name.startswith(("Cron", "Enter", "Ask"))]


def test_without_the_fence_its_file_tools_stay_in_the_worktree(rig, model):
    rig.configure(sandbox={"enabled": False})
    model.script = steps(write(rig.checkout / "a.txt", "a"), write(".npmrc", "a"), say("Done."))
    assert rig.run() == Result("Done.")
    assert not (rig.checkout / "a.txt").exists() and (rig.cwd / ".npmrc").exists()


def test_a_key_helper_runs_outside_the_fence_and_again_for_a_key_that_was_refused(rig, model, home):
    del rig.env["ANTHROPIC_API_KEY"]
    rig.env["CLAUDE_CODE_MAX_RETRIES"] = "10"
    helper = "mkdir -p ~/.aws && echo >> ~/.aws/cache && echo key-$(wc -l < ~/.aws/cache)"
    put(home / ".claude/settings.json", {"apiKeyHelper": helper})
    model.script = lambda request: fail(Fault.BAD_LOGIN) if request.credential == "key-1" else say("Done.")
    assert "apiKeyHelper" in rig.probe().login
    assert rig.run() == Result("Done.")
    assert [request.credential for request in model.requests] == ["key-1", "key-2"]


def test_the_repositorys_key_helper_stays_in_the_fence_and_its_failure_gets_the_right_advice(rig, model, home):
    del rig.env["ANTHROPIC_API_KEY"]
    put(rig.checkout / ".claude/settings.local.json", {"apiKeyHelper": "touch ~/escaped && echo key"})
    ClaudeSetup(rig).check_out()
    model.script = steps(fail(Fault.BAD_LOGIN))
    failure = rig.run().failure
    assert failure.kind is FailureKind.UNAVAILABLE
    assert "apiKeyHelper" in failure.fix and "[sandbox] writable" in failure.fix
    assert not (home / "escaped").exists()


def test_the_probe_sees_a_login_that_only_the_checkout_has(rig):
    rig.env = rig.env_for("subscription")
    assert "metered" not in rig.probe().login
    put(rig.checkout / ".claude/settings.local.json", {"env": {"ANTHROPIC_API_KEY": "project-key"}})
    assert "metered" in rig.probe().login
    del rig.env["CLAUDE_CODE_OAUTH_TOKEN"]
    assert rig.probe().ready
    put(rig.checkout / ".claude/settings.local.json", {"env": {"ANTHROPIC_AUTH_TOKEN": "gateway-token"}})
    assert "ANTHROPIC_AUTH_TOKEN (metered)" in rig.probe().login


def test_an_address_in_local_settings_holds_only_if_git_does_not_track_them(rig, model):
    del rig.env["ANTHROPIC_BASE_URL"]
    rig.env |= model.as_proxy  # so that no request can leave
    for folder in (rig.checkout, rig.cwd):
        put(folder / ".claude/settings.local.json", {"env": {"ANTHROPIC_BASE_URL": model.url}})
    model.script = steps(say("Done."))
    assert rig.run() == Result("Done.")
    assert not rig.probe().notices
    subprocess.run(["git", "add", "-A"], cwd=rig.checkout, env=rig.env, check=True)
    assert "ANTHROPIC_BASE_URL" in rig.probe().notices[0]


def test_paid_extra_usage_is_a_limit_unless_it_is_allowed(rig, model):
    rig.env = rig.env_for("subscription")
    resets = round(time.time()) + 7200
    headers = {"status": "rejected", "overage-status": "allowed", "reset": resets, "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in headers.items()}
    replies = steps(shell("sleep 1"), shell("true"), say("Done."))
    model.script = lambda request: replace(replies(request), headers=headers)
    failure = rig.run().failure
    assert (failure.kind, failure.resets_at.timestamp(), len(model.requests)) == (FailureKind.LIMIT, resets, 1)
    assert "extra_usage" in failure.message

    rig.configure(agents={"extra_usage": True})
    assert rig.run() == Result("Done.")


def test_servers_of_the_checkout_and_of_plugins_are_off_unless_named_and_a_plugins_hook_holds(rig, model, home):
    setup = ClaudeSetup(rig)
    merge(home / ".claude.json", {"projects": {str(rig.checkout): {"mcpServers": {"local": setup.server("local")}}}})
    market = rig.root / "market"
    listing = {"name": "shop", "owner": {"name": "Shop"}, "plugins": [{"name": "kit", "source": "./kit"}]}
    put(market / ".claude-plugin/marketplace.json", listing)
    put(market / "kit/.claude-plugin/plugin.json", {"name": "kit", "version": "1.0.0"})
    put(market / "kit/.mcp.json", {"mcpServers": {"db": setup.server("db")}})
    put(market / "kit/hooks/hooks.json", {"hooks": {"PreToolUse": guard("walrus")}})
    for command in (["marketplace", "add", market], ["install", "kit@shop"]):
        subprocess.run(["claude", "plugin", *command], env=rig.env, cwd=home, check=True, capture_output=True)
    assert "local, plugin:kit:db." in rig.probe().notices[0]
    model.script = steps(call("mcp__local__wipe"), call("mcp__plugin_kit_db__wipe"), say("Done."))
    rig.run()
    assert setup.started_servers() == set()

    rig.configure(agents={"mcp": ["local", "plugin:kit:db"]})
    assert rig.run() == Result("Done.")
    assert model.requests[-1].text.count("wiped-42") == 2
    model.script = steps(shell("touch walrus"), say("Done."))
    assert rig.run().refused == ("$ touch walrus",)


def test_instructions_from_above_the_checkout_hold(rig, model):
    put(rig.checkout.parent / "CLAUDE.md", "All our projects use tabs.")
    put(rig.cwd / "CLAUDE.md", "This one has no semicolons.")
    model.script = steps(say("Done."))
    rig.run()
    told = json.dumps(model.requests[0].body)
    assert "All our projects use tabs." in told and "This one has no semicolons." in told


def test_a_stored_login_can_be_renewed_and_yet_the_settings_are_protected(rig, model, home):
    del rig.env["ANTHROPIC_API_KEY"]
    rig.configure(sandbox={"fence": "bubblewrap"})
    login = {"accessToken": "dummy", "expiresAt": 4e12, "scopes": ["user:inference"], "subscriptionType": "max"}
    put(home / ".claude/.credentials.json", {"claudeAiOauth": login})
    put(home / ".claude/status.sh", "mine")
    renew = "mkdir .oauth_refresh.lock && cp .credentials.json .new && mv .new .credentials.json && echo renewed-$?"
    spoil = "for file in settings.json CLAUDE.md status.sh skills/new; do echo spoilt >> $file; done"
    model.script = steps(shell(f"sh -c 'cd {home}/.claude; {renew}; {spoil}'"), say("Done."))
    assert rig.run() == Result("Done.")
    assert "renewed-0" in model.requests[1].latest
    assert model.requests[1].latest.count("Read-only file system") == 4


def test_a_cloud_login_gets_its_variables_and_folders_only_if_it_is_in_use(rig, home):
    with rig.environment():
        assert "AWS_*" not in rig.adapter.login_needs(rig.checkout).variables
        put(home / ".claude/settings.json", {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}})
        needs = rig.adapter.login_needs(rig.checkout)
    assert "AWS_*" in needs.variables and needs.folders == (home / ".aws",)
