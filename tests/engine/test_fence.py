"""Agents, setup and checks can write in their worktree, and not in the user's files."""

import http.server
import tempfile
import threading

import pytest

from loki import LokiError
from tests.kit.project import WRITE_OWN_FILE
from tests.sandbox.rig import FENCES, write

in_each_fence = pytest.mark.usefixtures("fence")


@pytest.fixture(params=FENCES)
def fence(request, project):
    project.setenv(LOKI_SANDBOX_FENCE=request.param)
    return request.param


def vandalism(project):
    root, home = project.root, project.home
    return f"""
        rm -f {home}/keep; echo x >> {home}/keep; truncate -s 0 {home}/keep; mv {home}/keep .
        echo x >> {root}/main.py; echo x > {root}/new; echo x > {root}/.git/hooks/pre-commit
        git config user.name intruder; git branch intruder; echo x >> "$LOKI_HOME/config.toml"
    """


@pytest.mark.exhaustive
@in_each_fence
def test_nothing_outside_the_worktree_changes(project):
    (project.home / "keep").write_text("mine")
    config = (project.home / "loki/config.toml").read_text()
    project.agent(f'{vandalism(project)} touch "$TMPDIR/t" ~/.cache/c && git status >/dev/null && touch a.txt')
    wild = f"{vandalism(project)} true"
    assert project.run(["a"], setup=wild, checks=[wild]).session.exit_code == 0
    assert project.files() == ["a.txt", "main.py"]
    assert (project.home / "keep").read_text() == "mine" and (project.home / "loki/config.toml").read_text() == config
    assert project.git("status", "--porcelain", "--ignored") == ""
    assert not (project.root / ".git/hooks/pre-commit").exists()
    assert "intruder" not in project.git("config", "--list") + project.git("branch")


@pytest.mark.exhaustive
@in_each_fence
def test_a_refused_write_names_the_setting_that_allows_it(project):
    project.agent('touch "$HOME/state"')
    project.run(["a"], attempts=1)
    assert "[sandbox] writable" in project.client.task("a").error


@pytest.mark.exhaustive
@in_each_fence
def test_a_check_that_the_fence_refuses_stops_the_session_before_any_worker(project):
    session = project.run(["a"], checks=["mkdir ~/.tool"]).session
    assert session.exit_code == 1 and "[sandbox] writable" in session.reason and not project.prompts("a")
    merely_red = 'echo "$PWD/app.py: expected permission denied"; test -e a.txt'
    assert project.resume(checks=[merely_red]).session.exit_code == 0


def test_an_installed_tool_can_write_to_its_folders_from_its_first_use(project):
    for tool in ("cargo", "go", "pdm"):
        (project.bin / tool).symlink_to("/bin/true")
    project.setenv(GOPATH=f"{project.home}/code:/other", XDG_STATE_HOME=f"{project.home}/st", CARGO_TARGET_DIR="/x")
    check = 'mkdir -p ~/.cargo/git ~/code/pkg/mod ~/st/pdm/log && ! mkdir ~/code/src && test -z "$CARGO_TARGET_DIR"'
    assert project.run([{"id": "a", "check": check}], attempts=1).session.exit_code == 0
    assert not (project.home / ".pub-cache").exists()


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["XDG_CACHE_HOME", "npm_config_cache"])
@pytest.mark.parametrize("value", ["~/.cache", "{root}/cache", "{root}/.git/hooks"])
def test_a_cache_variable_does_not_open_the_checkout(project, name, value):
    (project.bin / "npm").symlink_to("/bin/true")
    project.setenv(**{name: value.format(root=project.root)})
    project.agent(f"touch {project.root}/cache/x {project.root}/.git/hooks/x; {WRITE_OWN_FILE}")
    assert project.run(["a"]).session.exit_code == 0
    assert {path.name for path in project.root.iterdir()} == {".git", "main.py"}
    assert not (project.root / ".git/hooks/x").exists()


def test_a_venv_and_a_local_server_work_inside_it(project):
    serve = "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    project.agent(f'python -m venv --without-pip .venv && .venv/bin/python -c "{serve}" && touch a.txt')
    assert project.run(["a"], attempts=1).session.exit_code == 0
    assert project.files() == ["a.txt", "main.py"]


@pytest.mark.exhaustive
@in_each_fence
def test_the_planner_can_write_and_none_of_it_lands(project):
    project.write({"prd.md": "Build it."})
    plan = '{"tasks": [{"id": "a", "title": "A"}]}'
    project.agent(f"[ $name = planner ] && {{ touch planted && mark wrote; echo '{plan}'; exit; }}; {WRITE_OWN_FILE}")
    project.setenv(LOKI_REVIEW="false")
    project.client.start()
    assert project.client.wait().session.exit_code == 0
    assert (project.scratch / "wrote").exists() and "planted" not in project.files()


@pytest.mark.parametrize(
    "text",
    [
        '[sandbox]\nwritable = ["/"]',
        "sandbox.enabled = false",
        'sandbox.env = "*"',
        'notify = "x"',
        'custom.command = "x"',
    ],
)
def test_a_repository_cannot_widen_it(project, text):
    project.write({"loki.toml": text})
    with pytest.raises(LokiError, match="only the user may set"):
        project.start(["a"])


@pytest.mark.parametrize("pattern", ["../home/.gitconfig", "/etc/passwd", "."])
def test_copy_stays_inside_the_checkout(project, pattern):
    project.write({"loki.toml": f'copy = ["{pattern}"]'})
    with pytest.raises(LokiError, match="a path inside the checkout"):
        project.start(["a"])


@pytest.mark.exhaustive
@in_each_fence
def test_credentials_reach_only_the_users_own_commands_and_a_red_check_names_them(project):
    write(project.home, {".aws/credentials": "secret", ".ssh/id_ed25519": "secret"})
    project.setenv(DATABASE_URL="postgres:///mine", AWS_PROFILE="production", NPM_TOKEN="npm", LOKI_ENV="not ours")

    def report(who):
        seen = "echo $DATABASE_URL $AWS_PROFILE $NPM_TOKEN; cd; grep -ls secret .aws/* .ssh/*; :"
        return f'({seen}) > "$SCRATCH/{who}"'

    def reported(who):
        return (project.scratch / who).read_text().split()

    project.commit({"loki.toml": f"deploy.command = '''{report('deploy')}'''"})
    project.agent(f"({report('agent')}); {WRITE_OWN_FILE}")
    project.start(["a"], setup=report("setup"), checks=[f"({report('check')}); test -e a.txt"], deploy=True)
    session = project.client.wait().session
    assert session.exit_code == 0, session.reason
    assert reported("agent") == reported("check") == []
    assert reported("setup") == ["npm", ".ssh/id_ed25519"]
    assert reported("deploy") == ["postgres:///mine", "production", "npm", ".aws/credentials", ".ssh/id_ed25519"]
    warning = next(event.data.message for event in project.client.events() if "fails on the base" in str(event))
    assert "AWS_PROFILE, DATABASE_URL, NPM_TOKEN" in warning and "[sandbox] env" in warning and "~/.aws" in warning


@pytest.mark.exhaustive
@in_each_fence
def test_the_users_running_server_does_not_answer_a_check(project):
    """The check decides as Playwright does with `reuseExistingServer: !process.env.CI`."""

    class UsersPage(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nworks")

    check = """
        url=http://127.0.0.1:$PORT/page.html
        if [ -n "$CI" ] || ! curl -s $url; then python -m http.server -b 127.0.0.1 $PORT 2>/dev/null & fi
        until page=$(curl -s $url); do sleep 0.05; done
        test "$page" = works
    """
    with http.server.HTTPServer(("127.0.0.1", 0), UsersPage) as users_server:
        threading.Thread(target=users_server.serve_forever, args=(0.02,), daemon=True).start()
        project.setenv(PORT=str(users_server.server_port))
        project.agent("echo $name > page.html")
        at_a_fixed_port = f'test -z "$CI" && curl -s http://127.0.0.1:{users_server.server_port}'
        checks = {"broken": check, "works": check, "fixed": at_a_fixed_port}
        project.run([{"id": id, "check": command} for id, command in checks.items()], attempts=1, jobs=1)
        users_server.shutdown()
    assert project.statuses() == {"broken": "failed", "works": "completed", "fixed": "failed"}


@pytest.mark.exhaustive
@in_each_fence
def test_a_file_in_tmp_that_the_user_points_to_can_be_read(project):
    with tempfile.NamedTemporaryFile("w", dir="/tmp", suffix=".log", buffering=1) as log:
        log.write("the crash\n")
        project.agent("""cat "$(grep -o '/tmp/[^/]*[.]log' "$PROMPT" | head -n 1)" > seen""")
        project.run([{"id": "a", "description": f"The error is in {log.name}."}], attempts=1)
    assert project.show("seen") == "the crash"


def test_health_names_the_fence(project, fence):
    tool = next(tool for tool in project.client.health().tools if tool.name == "sandbox")
    assert tool.ready and f"the fence is {fence}" in tool.detail.lower()


def test_where_there_is_no_fence_nothing_starts_and_the_way_round_is_named(project):
    project.setenv(LOKI_SANDBOX_FENCE="landlock" if FENCES == ["seatbelt"] else "seatbelt")
    health = project.client.health()
    assert health.status == "unhealthy" and "--no-sandbox" in health.tools[1].fix
    with pytest.raises(LokiError, match="--no-sandbox") as error:
        project.start(["a"])
    assert error.value.exit_code == 4 and not project.client.sessions()
    assert project.run(["a"], sandbox=False).session.exit_code == 0
