"""The policies that a company puts under /etc. Each test runs again in a mount namespace with an /etc of its own."""

import functools
import sys
from pathlib import Path

import pytest

from loki.providers.base import FailureKind, Result
from tests.kit import clis
from tests.kit.namespaces import IS_INSIDE, run_inside, unshare
from tests.kit.standin import call, in_order, say, shell, steps, write
from tests.providers.rig import put
from tests.providers.setups import ClaudeSetup, CodexSetup

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs mount namespaces")]

_OVERLAY = """
    mount -t tmpfs tmpfs "$0" && mkdir "$0/upper" "$0/work" &&
    mount -t overlay overlay -o "lowerdir=/etc,upperdir=$0/upper,workdir=$0/work" /etc && exec "$@"
"""


def with_own_etc(test):
    """The test must take the fixtures `request` and `tmp_path`."""

    @functools.wraps(test)
    def run(**fixtures):
        if IS_INSIDE:
            return test(**fixtures)
        layers = fixtures["tmp_path"] / "etc-layers"
        layers.mkdir()
        wrapper = [*unshare("--mount"), "sh", "-c", _OVERLAY, layers]
        run_inside(wrapper, fixtures["request"].node.nodeid, fixtures["tmp_path"] / "inner")
        return None

    return run


@pytest.fixture(params=["newest", "oldest"])
def rig_for(request, real):
    return lambda name: real(name, version=clis.PINS[name].oldest if request.param == "oldest" else None)


@with_own_etc
def test_claude_code_works_with_managed_servers_and_managed_rules_only(rig_for, model, request, tmp_path):
    rig = rig_for("claude")
    setup = ClaudeSetup(rig)
    servers = {name: setup.server(name) for name in ("wiki", "payroll")}
    put(Path("/etc/claude-code/managed-mcp.json"), {"mcpServers": servers})
    managed = {"allowManagedPermissionRulesOnly": True, "allowManagedMcpServersOnly": True}
    put(Path("/etc/claude-code/managed-settings.json"), managed | {"permissions": {"deny": ["Bash(mkdir *)"]}})
    rig.configure(agents={"mcp": ["wiki"]})
    assert ": payroll." in rig.probe().notices[0]
    work = shell("python3 -c 'print(6 * 7)' > a.txt && cat a.txt")
    model.script = steps(work, write("b.txt", "b"), shell("mkdir c"), setup.wipe("wiki"), say("Done."))
    assert rig.run() == Result("Done.", refused=("$ mkdir c",))
    assert (rig.cwd / "a.txt").read_text() == "42\n" and (rig.cwd / "b.txt").exists()
    assert "wiped-42" in model.requests[-1].latest
    assert setup.started_servers() == {"wiki"}


@with_own_etc
def test_a_sandbox_that_is_forced_on_claude_code_is_named(rig_for, model, request, tmp_path):
    rig = rig_for("claude")
    put(Path("/etc/claude-code/managed-settings.json"), {"sandbox": {"enabled": True}})
    put(rig.root / "bin/socat", "#!/bin/sh\nexec sleep 60\n")  # without one, the CLI leaves its sandbox off
    (rig.root / "bin/socat").chmod(0o755)
    rig.env["PATH"] += f":{rig.root / 'bin'}"
    rig.configure(sandbox={"fence": "landlock"})
    model.script = steps(shell("true"), say("Done."))
    failure = rig.run().failure
    assert failure.kind is FailureKind.UNAVAILABLE and "--no-sandbox" in failure.fix


@with_own_etc
def test_codex_works_within_its_requirements_or_names_them(rig_for, model, request, tmp_path):
    rig = rig_for("codex")
    requirements = Path("/etc/codex/requirements.toml")
    setup = CodexSetup(rig)
    setup.mcp(setup.home, "wiki")
    model.script = steps(shell("echo a > a.txt"), write("b.txt", "b"), setup.wipe("wiki"), say("Done."))

    put(requirements, 'allowed_sandbox_modes = ["read-only", "workspace-write"]\n')
    rig.configure(sandbox={"fence": "landlock"})
    failure = rig.run().failure
    assert failure.kind is FailureKind.UNAVAILABLE
    assert "requirements.toml forbids full access" in failure.message and "--no-sandbox" in failure.fix
    assert not model.requests
    rig.configure(sandbox={"enabled": False}, agents={"mcp": ["wiki"]})
    assert rig.run() == Result("Done.")
    assert "wiped-42" in model.requests[-1].latest
    assert (rig.cwd / "a.txt").exists() and (rig.cwd / "b.txt").exists()

    put(requirements, 'allowed_approval_policies = ["on-request"]\n')
    rig.configure()
    setup.reserve("mkdir")
    model.script = steps(shell("echo c > c.txt"), shell("mkdir d"), say("Done."))
    assert rig.run() == Result("Done.", refused=("$ mkdir d",))
    assert (rig.cwd / "c.txt").exists()

    for key, only in (("allowed_sandbox_modes", "read-only"), ("allowed_approval_policies", "untrusted")):
        put(requirements, f'{key} = ["{only}"]\n')
        assert key in rig.probe().problem
        assert rig.run().failure.kind is FailureKind.UNAVAILABLE


@with_own_etc
def test_a_system_policy_of_gemini_holds_beside_lokis_own(rig_for, model, request, tmp_path):
    rig = rig_for("gemini")
    rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "mkdir"\ndecision = "deny"\npriority = 1\n'
    put(Path("/etc/gemini-cli/policies/company.toml"), rule)
    model.script = in_order(call("enter_plan_mode"), shell("mkdir a"), write("b.txt", "b"), say("Done."))
    assert rig.run() == Result("Done.", refused=("$ mkdir a",))
    assert not {"enter_plan_mode", "invoke_agent"} & set(model.requests[0].tools)
    assert (rig.cwd / "b.txt").exists() and not (rig.cwd / "a").exists()
