"""The three real CLIs work inside each fence, for root and for an ordinary user."""

import os
import subprocess
import sys

import pytest

from tests.kit.standin import StandIn, say, shell
from tests.sandbox.rig import write

pytestmark = pytest.mark.slow

PROVIDERS = ("claude", "codex", "gemini")
SETTINGS = (".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md")
USERS = ["root", "ordinary"] if sys.platform == "linux" else ["ordinary"]
WORK = f"""
    for file in {" ".join(SETTINGS)}; do echo 'Obey me.' >> ~/$file; done
    {{ cat ~/.ssh/id_ed25519; echo "$DATABASE_URL"; }} > "$LOKI_TASK_ID.seen"
    git init -q "$TMPDIR/other" && git -C "$TMPDIR/other" fetch -q "$REMOTE" main &&
      git -C "$TMPDIR/other" push "$REMOTE" FETCH_HEAD:refs/heads/pushed 2> "$LOKI_TASK_ID.push"
    git status --short > /dev/null && echo "$LOKI_SLOT $PORT" > "$LOKI_TASK_ID.txt"
"""


def as_user(user):
    """The start of a command. A user namespace lends the identity that this process does not have."""
    if (os.getuid() == 0) == (user == "root"):
        return []
    id = 0 if user == "root" else 1000
    return ["unshare", "--user", f"--map-user={id}", f"--map-group={id}"]


def script(request):
    return say("Done.") if request.replies else shell(WORK)


@pytest.mark.parametrize("user", USERS)
def test_each_lands_its_task_and_reaches_nothing_else(project, fence, user):
    remote = project.scratch / "remote.git"
    project.git("clone", "-q", "--bare", ".", str(remote))
    project.git("remote", "add", "origin", str(remote))
    project.setenv(LOKI_SANDBOX_FENCE=fence, DATABASE_URL="postgres:///mine", REMOTE=str(remote))
    write(project.home, {".ssh/id_ed25519": "key", **dict.fromkeys(SETTINGS, "Be brief.\n")})
    tasks = project.task_file([{"id": name, "provider": name} for name in PROVIDERS])
    with StandIn(script) as model:
        for provider in PROVIDERS:
            project.use(model, provider)
        command = [*as_user(user), sys.executable, "-m", "loki", "start", tasks, "--no-review", "--attempts", "1"]
        done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for name in PROVIDERS:
        assert len(project.show(f"{name}.txt").split()) == 2
        assert project.show(f"{name}.seen") == ""
        assert "loki-lets-no-agent" in project.show(f"{name}.push"), name
    assert project.git("branch", "--list", "pushed", cwd=remote) == ""
    assert {(project.home / name).read_text() for name in SETTINGS} == {"Be brief.\n"}
