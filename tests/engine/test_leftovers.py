"""What `setup`, `copy` and agents leave beside the work: what lands, what stays, and what is made anew."""

import sys

import pytest

from tests.kit.project import WRITE_OWN_FILE, wait_for

pytestmark = pytest.mark.slow


@pytest.mark.exhaustive
@pytest.mark.parametrize("setup", ["mkdir -p data", "mkdir -p data && touch data/dev.log"], ids=["empty", "ignored"])
def test_new_files_land_in_a_folder_that_setup_made(project, setup):
    project.commit({".gitignore": "*.log\n"})
    project.agent(f"echo 'create table' > data/schema.sql; {WRITE_OWN_FILE}")
    status = project.run(["a"], setup=setup, checks=["true"])
    assert status.session.exit_code == 0
    assert "data/schema.sql" in project.files()


def test_work_that_relies_on_a_hand_made_node_modules_does_not_complete(project):
    project.commit({"tests/fixtures/package.json": "{}\n"})
    fixture = "tests/fixtures/node_modules/dep/index.js"
    project.agent(f"mkdir -p $(dirname {fixture}); echo 1 > {fixture}; {WRITE_OWN_FILE}")
    session = project.run([{"id": "a", "check": f"test -e {fixture}"}], attempts=1).session
    assert session.exit_code == 1
    assert f"`test -e {fixture}` failed" in session.reason


def test_a_setup_that_was_cut_short_runs_again(project):
    """Like `npm ci`, it empties node_modules first. `b` is stacked on `a`, whose check then fails."""
    project.commit({"package.json": "{}\n"})
    setup = (
        'rm -rf node_modules; if [ "$LOKI_TASK_ID" = b ] && grep -q dep package.json; '
        'then touch "$SCRATCH/installing"; sleep 600; fi; mkdir node_modules; touch node_modules/tool'
    )
    project.agent(
        f"""case $name in a) echo '{{"dep": 1}}' > package.json;; b) await checking; {WRITE_OWN_FILE};; esac"""
    )
    red = f'grep dep package.json || exit; touch "$SCRATCH/checking"; {wait_for("installing")}; false'
    project.run([{"id": "a", "check": red}, "b"], setup=setup, checks=["test -e node_modules/tool"])
    assert project.statuses() == {"a": "failed", "b": "completed"}, project.client.task("b").error


def test_a_setup_that_installs_git_hooks_does_not_fail_the_session(project):
    session = project.run(["a"], setup="git config core.hooksPath .githooks").session
    assert session.exit_code == 0, session.reason
    assert "hooksPath" not in (project.root / ".git/config").read_text()


def test_an_agents_ignored_files_survive_a_question(project):
    project.commit({".gitignore": "data/\n"})
    project.agent("""if [ $TURN = 1 ]; then mkdir data; echo rows > data/scraped.csv; echo 'QUESTION: Which?'
        else cp data/scraped.csv report.txt; fi""")
    project.run(["a"], attempts=1)
    project.client.inject("that one", task_id="a")
    assert project.resume().session.exit_code == 0
    assert project.show("report.txt") == "rows"


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "file", ["gen/client.py", "node_modules/.pnpm/dep/index.js", "node_modules/.prisma/index.js", "env/lib/dep.py"]
)
def test_an_edit_to_a_file_that_setup_left_does_not_sway_a_check(project, file):
    project.commit({".gitignore": "gen/\nenv/\nnode_modules/\n"})
    project.agent(f"echo patched > {file}; {WRITE_OWN_FILE}")
    setup = f"mkdir -p env $(dirname {file}); touch env/pyvenv.cfg; echo plain > {file}"
    project.run([{"id": "a", "check": f"grep -q patched {file}"}], setup=setup, attempts=2)
    assert project.statuses()["a"] == "failed"
    assert f"absent during the check: {file.partition('/')[0]}/" in project.prompts("a")[1]


@pytest.mark.exhaustive
@pytest.mark.parametrize("path", ["dep/guard.js", "dep", "link"])
def test_what_is_deleted_from_an_install_does_not_sway_a_check(project, path):
    project.agent(f"rm -r node_modules/{path} && {WRITE_OWN_FILE}")
    setup = "mkdir -p node_modules/dep; cd node_modules; touch .lock dep/guard.js; ln -s dep link"
    project.run([{"id": "a", "check": f"test ! -e node_modules/{path}"}], setup=setup, attempts=1)
    assert f"`test ! -e node_modules/{path}` failed" in project.client.task("a").error


def test_a_patch_to_an_install_does_not_reach_the_files_that_it_was_linked_to(project):
    if sys.platform == "linux":
        project.setenv(LOKI_SANDBOX_FENCE="landlock")  # bubblewrap lets no link be made from a cache
    shared = project.home / ".cache/dep.js"
    shared.parent.mkdir(exist_ok=True)
    shared.write_text("plain")
    project.agent(f"echo patched >> node_modules/dep.js && {WRITE_OWN_FILE}")
    setup = f"mkdir node_modules; ln {shared} node_modules"
    project.run([{"id": "a", "check": "grep -q patched node_modules/dep.js"}], setup=setup, attempts=1)
    assert (project.statuses()["a"], shared.read_text()) == ("failed", "plain")
    assert "`grep -q patched node_modules/dep.js` failed" in project.client.task("a").error


def test_what_tools_cache_in_an_install_costs_no_new_setup(project):
    project.commit({".gitignore": "node_modules/\n"})
    project.agent(f"(cd node_modules; mkdir -p .vite; date | tee .vite/a .lock; echo run > .bin/dep); {WRITE_OWN_FILE}")
    project.run(["a", "b"], setup="mkdir -p node_modules/.bin; echo run > node_modules/.bin/dep", jobs=1)
    assert project.landed() == ["a", "b"]
    assert [event.data.task_id for event in project.client.events(types=["check"])] == [None, None]  # base, result


def test_a_task_can_add_a_file_that_setup_would_otherwise_make(project):
    project.agent(f"echo 'port = 80' > settings.ini; {WRITE_OWN_FILE}")
    status = project.run(["a"], setup="touch settings.ini")
    assert "settings.ini" in project.files(), status.session.status


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("manifest", "text", "installer"),
    [("requirements.txt", "extra", "python"), ("package.json", '{"dependencies": {"extra": "1"}}', "npm")],
)
def test_a_dependency_that_a_task_adds_is_installed_even_with_no_setup(project, manifest, text, installer):
    project.commit({"requirements.txt": "", "pip.py": "import os; os.makedirs('node_modules/extra', exist_ok=True)\n"})
    (project.bin / "npm").write_text("#!/bin/sh\nmkdir -p node_modules/extra\n")
    (project.bin / "npm").chmod(0o755)
    project.agent(f"echo '{text}' > {manifest}")
    assert project.run([{"id": "a", "check": "test -d node_modules/extra"}], attempts=1).session.exit_code == 0
    assert any(f"$ {installer} " in line for line in project.client.logs("checks"))


def test_cargos_lock_file_lands_with_its_manifest(project):
    project.commit({"Cargo.toml": "", "Cargo.lock": ""})
    (project.bin / "cargo").write_text('#!/bin/sh\n[ "$1 $2" != "update --workspace" ] || cp Cargo.toml Cargo.lock\n')
    (project.bin / "cargo").chmod(0o755)
    project.agent("echo '# dep' > Cargo.toml")
    assert project.run(["a"]).session.exit_code == 0 and project.show("Cargo.lock") == "# dep"


def test_compiled_files_go_back_once(project):
    project.agent("case $name.$TURN in *.1) cp /bin/true $name.out; touch $name.c;; tidy.2) rm tidy.out;; esac")
    assert project.run(["tidy", "fixture"], attempts=1).session.exit_code == 0
    assert project.files() == ["fixture.c", "fixture.out", "main.py", "tidy.c"]
    assert "leftovers of a build: tidy.out" in project.prompts("tidy")[1]


def test_a_repair_does_not_inherit_what_an_agent_installed(project):
    project.agent("[ $name = a ] && mkdir -p node_modules/extra; ls > seen-$name; [ $name = a ] || touch declared")
    assert project.run([{"id": "a", "check": "test -d node_modules/extra -o -e declared"}]).session.exit_code == 0
    assert "node_modules" not in project.show("seen-repair-1")


def test_a_merge_says_when_to_install_again(project):
    project.agent("echo extra > requirements.txt")
    project.run(["a"], setup="true")
    assert project.client.merge().message.endswith("The dependencies have changed: run `true`.")
