"""What only Codex has, shown on its newest and its oldest version."""

import base64
import json
import sqlite3
import subprocess
import time
from contextlib import closing
from dataclasses import replace

import pytest

from loki.providers.base import FailureKind, Result
from loki.providers.codex import home as codex_home
from loki.providers.probing import ask
from loki.providers.rpc import Connection
from tests.kit.clis import PINS
from tests.kit.standin import say, shell, steps
from tests.providers.rig import put
from tests.providers.setups import CodexSetup, merge

pytestmark = pytest.mark.slow


@pytest.fixture(params=[None, PINS["codex"].oldest], ids=["newest", "oldest"])
def rig(request, real):
    return real("codex", version=request.param)


def test_a_hook_that_the_user_has_not_trusted_is_named_and_not_run(rig, model):
    setup = CodexSetup(rig)
    setup.hook(rig.checkout, "walrus", trusted=False)
    setup.check_out()
    assert "skips 1 of its hooks" in rig.probe().notices[0]
    model.script = steps(shell("touch walrus"), say("Done."))
    assert rig.run() == Result("Done.")


def test_repeating_a_forbidden_command_is_a_loop(rig, model):
    CodexSetup(rig).forbid("touch")
    model.script = steps(shell("touch a"))
    result = rig.run()
    assert "kept repeating" in result.failure.message and result.refused == ("$ touch a",)


def test_the_servers_of_a_plugin_are_off_unless_named(rig, model, home):
    setup = CodexSetup(rig)
    market = rig.root / "market"
    listing = {"name": "shop", "plugins": [{"name": "kit", "source": {"source": "local", "path": "./kit"}}]}
    put(market / ".agents/plugins/marketplace.json", listing)
    put(market / "kit/.codex-plugin/plugin.json", {"name": "kit", "version": "1.0.0", "mcpServers": "./.mcp.json"})
    put(market / "kit/.mcp.json", {"mcpServers": {"db": setup.server("db")}})
    merge(setup.config, {"features": {"plugins": True, "remote_plugin": False}})
    rig.env |= model.as_proxy  # so that it can fetch no marketplace
    for command in (["marketplace", "add", market], ["add", "kit@shop"]):
        subprocess.run(["codex", "plugin", *command], env=rig.env, cwd=home, check=True, capture_output=True)
    assert ": db." in rig.probe().notices[0]
    model.script = steps(setup.wipe("db"), say("Done."))
    rig.run()
    assert setup.started_servers() == set()

    rig.configure(agents={"mcp": ["db"]})
    assert rig.run() == Result("Done.")
    assert "wiped-42" in model.requests[-1].latest


def test_paying_with_credits_is_a_limit_unless_it_is_allowed(rig, model):
    resets = round(time.time()) + 7200
    headers = {
        "x-codex-primary-used-percent": 100,
        "x-codex-primary-window-minutes": 300,
        "x-codex-primary-reset-at": resets,
        "x-codex-credits-has-credits": "true",
        "x-codex-credits-unlimited": "false",
    }
    replies = steps(shell("true"), shell("sleep 1"), shell("true"), say("Done."))
    model.script = lambda request: replace(replies(request), headers=headers)
    failure = rig.run().failure
    assert (failure.kind, failure.resets_at.timestamp()) == (FailureKind.LIMIT, resets)
    assert len(model.requests) <= 2

    rig.configure(agents={"extra_usage": True})
    assert rig.run() == Result("Done.")


@pytest.mark.parametrize("fence", ["bubblewrap", "landlock"])
def test_a_renewed_subscription_token_is_saved_from_inside_the_fence(rig, model, home, fence):
    """The stand-in is too little of ChatGPT for a turn, so the server is asked for the renewal alone."""
    claims = {"https://api.openai.com/auth": {"chatgpt_plan_type": "pro", "chatgpt_account_id": "account"}}
    id_token = "e30." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".x"
    tokens = {"id_token": id_token, "access_token": "old", "refresh_token": "used-up", "account_id": "account"}
    stored = home / ".codex/auth.json"
    put(stored, {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"})
    merge(home / ".codex/config.toml", {"chatgpt_base_url": f"{model.url}/backend-api"})
    model.pages["/token"] = {"id_token": id_token, "access_token": "new", "refresh_token": "renewed"}
    rig.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{model.url}/token"
    rig.configure(sandbox={"fence": fence})

    async def renew():
        server = Connection("Codex", await rig.spawn(["codex", "app-server"], codex_home.environment()))
        await server.call("initialize", {"clientInfo": {"name": "test", "version": "1"}})
        await server.call_if_known("account/read", {"refreshToken": True})

    rig.drive(renew)
    assert json.loads(stored.read_text())["tokens"]["refresh_token"] == "renewed"
    if fence == "bubblewrap":
        files = [home / name for name in CodexSetup.own_files]
        rig.drive(lambda: ask(rig.spawn, ["tee", "-a", *map(str, files)], stdin="spoilt"))
        rig.sent.clear()  # which is no message for Codex
        assert [file for file in files if file.exists() and "spoilt" in file.read_text()] == []


def test_the_users_index_is_reused_and_a_conversation_can_go_on_by_hand(rig, model, home):
    model.script = steps(say("Done."))
    rig.env["CODEX_API_KEY"] = "dummy-key"

    def by_hand(*arguments):
        how = {"env": rig.env, "cwd": rig.cwd, "stdin": subprocess.DEVNULL, "capture_output": True, "check": True}
        subprocess.run(["codex", "exec", *arguments], **how)

    by_hand("An earlier conversation.")
    for conversation in home.glob(".codex/sessions/**/*.jsonl"):
        conversation.unlink()  # so that only a copy of the index can know of it
    assert rig.probe().ready
    (index,) = home.glob(".codex/loki-databases/state_*.sqlite")
    with closing(sqlite3.connect(index)) as database:
        assert database.execute("select count(*) from threads").fetchone() == (1,)

    assert rig.run("Remember the walrus.") == Result("Done.")
    by_hand("resume", rig.heard["conversation"][-1].split()[0], "Go on.")
    assert "Remember the walrus." in model.requests[-1].text
