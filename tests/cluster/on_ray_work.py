"""A head and two nodes that share no folder with the supervisor do all that a local run does."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from loki import LokiError
from loki.contract.status import Provider
from tests.kit.cluster import ADDRESS
from tests.kit.project import WRITE_OWN_FILE, reviewer, until
from tests.kit.standin import Fault, StandIn, fail, say, shell, steps, write

pytestmark = pytest.mark.timeout(300)

NODE_SECRET = "a-key-of-the-node-7f3a9c1e5b2d"
SAY_WHERE = 'echo "$LOKI_NODE" > "$LOKI_TASK_ID.txt"'


@pytest.fixture(scope="module")
def model(machines):
    with StandIn(steps(say("Done."))) as model:
        yield model


@pytest.fixture(scope="module")
def started(machines, model):
    """Only `north` has Claude Code."""
    machines.start_head()
    machines.add_nodes("north", env=lambda home: model.environment("claude", home) | {"SHOP_API_KEY": NODE_SECRET})
    machines.add_nodes("south", env=lambda home: {"SHOP_API_KEY": NODE_SECRET})
    return machines


@pytest.fixture
def cluster(started, project):
    started.admit(project)
    yield started
    project.close()
    started.await_rest()


def test_a_spec_is_planned_built_and_proved_on_the_nodes(project, cluster):
    plan = {
        "requirements": [{"id": "R1", "text": "Four files say where they were made.", "tasks": list("abcd")}],
        "tasks": [{"id": id, "title": f"Write {id}"} for id in "abcd"],
        "checks": ['test -n "$LOKI_NODE"'],
    }
    script = f"""
        [ $name = planner ] && {{ echo '{json.dumps(plan)}'; exit; }}
        {reviewer("true", "cat a.txt b.txt c.txt d.txt | grep -c th | grep -x 4")}
        test -e {project.root} && exit 1
        mark $name; await go; {SAY_WHERE}"""
    cluster.agent(project, script)
    project.commit({"prd.md": "Make four files that say where they were made.\n"})
    with project.popen("start", "--cluster", ADDRESS, "--merge", "--json", stdout=-1, stderr=-1) as command:
        nodes = {id: cluster.marked(id).name for id in "abcd"}
        cluster.mark("go")
        output, complaints = command.communicate()
    assert command.returncode == 0, complaints + output
    assert all(json.loads(line) for line in output.splitlines()), "nothing of Ray's is among Loki's output"
    assert sorted(nodes.values()) == ["north", "north", "south", "south"]
    assert {task.id: task.node for task in project.client.tasks()} == nodes
    assert {id: (project.root / f"{id}.txt").read_text().strip() for id in "abcd"} == nodes
    assert [each.standing for each in project.client.report().requirements] == ["proved"]
    assert not project.prompts("*"), "no agent has run here"
    until(lambda: not project.processes())


def test_the_real_claude_code_works_where_it_is_logged_in_and_hears_a_note_mid_turn(project, cluster, model):
    def script(request):
        if request.replies == 0:
            return shell('touch "$SCRATCH/at-work"; until [ -e "$SCRATCH/go" ]; do sleep 0.05; done')
        if request.replies == 1:
            return write("colour.txt", "teal" if "Use teal" in request.text else "grey")
        return say("Done.")

    model.script = script
    started = project.start([{"id": "paint", "provider": Provider.CLAUDE}], cluster=ADDRESS)
    assert any(notice.startswith("Node south is left out. ") and "claude" in notice for notice in started.notices)
    assert cluster.marked("at-work").name == "north"
    project.client.inject("Use teal")
    until(lambda: project.client.status().notes[0].receipts)
    project.client.pause()  # its reply follows the note on the link
    project.client.resume()
    cluster.mark("go")
    status = project.client.wait()
    assert status.session.exit_code == 0, status.session.reason
    assert project.show("colour.txt") == "teal"
    assert status.notes[0].receipts == {"paint": "delivered"}
    task = project.client.tasks()[0]
    assert (task.attempts, task.node) == (1, "north")
    assert task.usage.tokens


def test_more_tasks_than_seats_land_through_red_checks_and_conflicts(project, cluster):
    cluster.agent(project, f"""{WRITE_OWN_FILE}; echo $(grep -o 't[0-9]' all.txt | sort -u) $name > new; mv new all.txt
        if [ $name = t1 ] && [ $LOKI_ATTEMPT = 1 ]; then touch broken; else rm -f broken; fi""")  # fmt: skip
    ids = [f"t{number}" for number in range(7)]
    status = project.run(ids, cluster=ADDRESS, jobs=6, checks=["test ! -e broken"])
    assert status.session.exit_code == 0, status.session.reason
    assert sorted(project.landed()) == ids
    assert set(project.show("all.txt").split()) == set(ids)
    assert "broken" not in project.files()
    project.git("fsck", "--strict")


def test_pause_freezes_a_remote_agent_and_stop_keeps_its_work(project, cluster):
    cluster.agent(project, "echo Thinking it over; echo half >> a.txt; mark began; await go")
    project.start(["a"], cluster=ADDRESS)
    node = cluster.marked("began")
    until(lambda: "Thinking it over" in project.loki("logs", "a").stdout)
    assert [use.agent for use in project.client.status(processes=True).agents.processes] == ["a"]

    def shells():
        return {each.status() for each in node.work() if each.name() == "sh"}

    project.client.pause()
    assert shells() == {psutil.STATUS_STOPPED}
    project.client.resume()
    assert psutil.STATUS_STOPPED not in shells()
    project.client.stop()
    cluster.await_rest()
    assert project.git("show", f"{project.client.tasks()[0].work_ref}:a.txt") == "half"

    cluster.mark("go")
    assert project.resume().session.exit_code == 0, "the session remembers its cluster"
    assert project.show("a.txt") == "half\nhalf"
    assert project.client.tasks()[0].node == node.name


def test_shell_brings_a_running_tasks_files_here_and_the_edits_go_back(project, cluster):
    cluster.agent(
        project, "[ -e mine.txt ] && { cp mine.txt seen.txt; exit; }; echo half > a.txt; mark began; await go"
    )
    project.start(["a"], cluster=ADDRESS)
    cluster.marked("began")
    with project.client.shell("a") as visit:
        assert (visit.path / "a.txt").read_text() == "half\n"
        (visit.path / "mine.txt").write_text("by hand\n")
    assert project.client.wait().session.exit_code == 0
    assert (project.show("a.txt"), project.show("seen.txt")) == ("half", "by hand")
    assert "mine.txt" in cluster.prompts("a")[-1]


def test_a_node_gets_only_what_the_user_has_listed_and_keeps_its_own_secrets(project, cluster):
    project.setenv(ANTHROPIC_API_KEY="the-key-of-the-user-4e1b8d7c")
    project.commit({".gitignore": ".env*\nCLAUDE.local.md\n", "loki.toml": 'copy = [".env.test"]\n'})
    project.write({".env": "A=unlisted\n", ".env.test": "A=listed\n", "CLAUDE.local.md": "Private.\n"})
    project.git("tag", "-am", "First", "v1")
    project.git("switch", "-qc", "private")
    project.commit({"plans.txt": "unlisted\n"})
    private = project.git("rev-parse", "HEAD")
    project.git("switch", "-q", "main")
    script = f"""
        [ $TURN = 1 ] && echo "$SHOP_API_KEY" | tee leak.txt || rm leak.txt
        {{ ls -A; git describe; env | grep -c the-key-of-the-user; cat ~/.ray/auth_token | wc -c; }} > seen.txt
        git cat-file -e {private} && echo "has the other branch" >> seen.txt
        touch ~/escaped; true"""
    cluster.agent(project, script)
    started = project.start(["a"], cluster=ADDRESS)
    assert any("CLAUDE.local.md" in notice for notice in started.notices)
    assert project.client.wait().session.exit_code == 0
    seen = [".env.test", ".git", ".gitignore", "loki.toml", "main.py", "seen.txt", "v1", "0", "0"]
    assert sorted(project.show("seen.txt").split("\n")) == sorted(seen)
    assert "leak.txt" not in project.files()
    log = project.loki("logs", "a").stdout
    assert "[node-secret:SHOP_API_KEY]" in log and NODE_SECRET not in log
    assert not any((node.home / "escaped").exists() for node in cluster.nodes)


def test_the_users_secrets_do_not_land_and_do_not_stand_in_for_the_nodes(project, cluster):
    users = "the-key-of-the-user-4e1b8d7c"
    project.setenv(SHOP_API_KEY=users)
    project.git("config", "core.hooksPath", "/dev/null")
    script = f"""{reviewer("true", f'test -e a.txt && test "$SHOP_API_KEY" = {NODE_SECRET}')}
        echo a > a.txt; [ $TURN = 1 ] && grep -o 'the-key[a-z0-9-]*' $PROMPT > leak.txt || rm leak.txt"""
    cluster.agent(project, script)
    task = {"id": "a", "description": f"Call the shop with {users}."}
    status = project.run([task], cluster=ADDRESS, review=True, checks=["echo >/dev/null; test -c /dev/null"])
    assert status.session.exit_code == 0, status.session.reason
    assert "leak.txt" not in project.files()
    assert "SHOP_API_KEY in leak.txt" in project.client.tasks()[0].history[0].detail


def test_an_agent_can_read_the_commit_that_a_conflict_names(project, cluster):
    script = """case $name in
        a) echo one > f.txt;;
        b) echo two > f.txt;;
        *) git show $(grep -oE '[0-9a-f]{40}:' $PROMPT | head -n1)main.py > seen.txt; echo one two > f.txt;;
        esac"""
    project.commit({"f.txt": "none\n"})
    cluster.agent(project, script)
    assert project.run(["a", {"id": "b", "dependsOn": ["a"]}], cluster=ADDRESS).session.exit_code == 0
    project.client.undo("a")
    project.client.wait()
    assert "git show" in cluster.prompts("undo*")[0]
    work = project.client.tasks()[-1]
    assert project.git("show", f"{work.commit or work.work_ref}:seen.txt") == "print('hello')"


def test_setup_teardown_hooks_submodules_and_pictures_work_there(project, cluster):
    library = project.folder / "library"
    library.mkdir()
    (library / "lib.txt").write_text("from the submodule\n")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add it"]):
        project.git(*command, cwd=library)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "vendor")
    settings = 'setup = "mkdir -p node_modules"\nteardown = "touch $SCRATCH/torn-down"\nchecks = ["ls node_modules"]\n'
    spec = "- [ ] Copy the mock-up ![mock-up](mock-up.png)\n"
    (project.root / "mock-up.png").write_bytes(b"\x89PNG\r\n\x1a\nthe mock-up")
    project.commit({"loki.toml": settings, ".gitignore": "node_modules\n", "todo.md": spec})
    hook = project.root / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\necho "from the hook" >> a.txt\ntest ! -e .git/hooks/post-merge\n')
    hook.chmod(0o755)
    hook.with_name("pre-push").symlink_to("../../loki.toml")
    hook.with_name("post-merge").write_text("a token")
    cluster.agent(
        project, 'cat vendor/lib.txt > a.txt; tail -n1 $(grep -o "/[^ ]*/attachments/[^ ]*png" $PROMPT) > b.txt'
    )
    done = project.loki("start", "todo.md", "--import", "--no-review", "--cluster", ADDRESS)
    assert done.returncode == 0, done.stdout + done.stderr
    assert project.show("a.txt") == "from the submodule\nfrom the hook"
    assert project.show("b.txt") == "the mock-up"
    cluster.marked("torn-down")


def test_a_check_that_needs_an_ignored_file_names_it(project, cluster):
    project.commit({".gitignore": ".env\n"})
    project.write({".env": "SHOP_REGION=eu\n"})
    status = project.run(["a"], cluster=ADDRESS, checks=["cat .env"])
    assert "`/.env` to .worktreeinclude" in status.session.next_step
    assert not cluster.prompts("a")


def test_a_later_run_sends_only_new_history_even_of_a_shallow_clone(project, cluster):
    project.commit({"big.txt": "".join(f"{hash(str(number))}\n" for number in range(50_000))})
    (project.root / ".git/shallow").write_text(project.git("rev-parse", "HEAD") + "\n")
    node = cluster.nodes[0]

    def sent_by_a_run(task):
        before = set(node.home.glob("loki/nodes/history/*/pack/*.pack"))
        project.start([task], cluster=ADDRESS, merge=True, new=True)
        (pack,) = until(lambda: set(node.home.glob("loki/nodes/history/*/pack/pack-*.pack")) - before)
        assert project.client.wait().session.exit_code == 0
        return pack.stat().st_size

    assert sent_by_a_run("a") > 300_000
    assert sent_by_a_run("b") < 2_000


def test_health_shows_each_node(project, cluster):
    nodes = project.loki("health", "--cluster", ADDRESS, "--json").json["nodes"]
    assert [(node["name"], node["ready"], node["seats"]) for node in nodes] == [("north", True, 2), ("south", True, 2)]
    has_claude = [next(each for each in node["providers"] if each["provider"] == "claude")["ready"] for node in nodes]
    assert has_claude == [True, False]
    project.setenv(LOKI_PROVIDER="claude")
    shown = project.loki("health", "--cluster", ADDRESS)
    assert shown.returncode == 0
    assert re.search(
        r"node north.*Loki \S+\+\w{8}.*2 of 2 seats free.*sandbox.*node south.*left out", shown.stdout, re.S
    )


@pytest.mark.parametrize("token", ["another-token", None])
def test_a_wrong_or_missing_token_is_refused_with_the_fix(project, cluster, token):
    file = project.home / ".ray/auth_token"
    file.write_text(token) if token else file.unlink()
    done = project.loki("start", project.task_file(["a"]), "--cluster", ADDRESS)
    assert (done.returncode, done.stdout) == (4, "")
    assert "~/.ray/auth_token" in done.stderr
    with pytest.raises(LokiError, match="no session"):
        project.client.status()


def test_another_version_of_ray_is_refused_with_the_fix(project, cluster):
    installed = Path(find_spec("ray").origin).parent
    other = project.folder / "other/ray"
    other.mkdir(parents=True)
    for entry in installed.iterdir():
        if entry.name not in ("_version.py", "__pycache__"):
            (other / entry.name).symlink_to(entry)
    (other / "_version.py").write_text((installed / "_version.py").read_text() + 'version = "2.999.0"\n')
    project.setenv(PYTHONPATH=str(other.parent))
    done = project.loki("start", project.task_file(["a"]), "--cluster", ADDRESS)
    assert (done.returncode, done.stdout) == (4, "")
    assert "2.999.0" in done.stderr and "Install the cluster's versions" in " ".join(done.stderr.split())


def test_a_node_whose_login_fails_is_left_out_and_another_does_its_work(project, cluster, model):
    with StandIn(lambda request: fail(Fault.BAD_LOGIN)) as refusing:

        def script(request):
            until(lambda: refusing.requests, 120)
            return say("Done.") if request.replies else shell('touch "$LOKI_TASK_ID.txt"')

        model.script = script
        (west,) = cluster.add_nodes("west", env=lambda home: refusing.environment("claude", home))
        project.setenv(LOKI_PROVIDER="claude")
        status = project.run(list("abc"), cluster=ADDRESS)
    assert status.session.exit_code == 0, status.session.reason
    assert any(warning.startswith("Node west is left out. claude cannot work there") for warning in status.warnings)
    assert {(task.node, task.attempts) for task in project.client.tasks()} == {("north", 1)}
    cluster.await_rest()
    cluster.retire(west)
