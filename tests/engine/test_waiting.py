"""What is not done twice: installs and checks, by count."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from loki.supervisor.checks import load
from loki.supervisor.checks.slots import Slots
from loki.workspace.sharing import recipe
from tests.kit.project import WRITE_OWN_FILE, reviewer

NPM = """#!/bin/sh
echo install >> "$SCRATCH/log"; rm -rf node_modules; mkdir -p node_modules/.bin
cp package.json node_modules/made-from; echo good > node_modules/lib; ln -s "$PWD/main.py" node_modules/link
echo "$PWD" > node_modules/.bin/home
"""
SOUND = """cmp package.json node_modules/made-from && grep -q good node_modules/lib &&
    [ "$(cat node_modules/.bin/home)" = "$PWD" ] && [ "$(readlink node_modules/link)" = "$PWD/main.py" ]"""
TOGETHER = "mark $name; await a; await b; await c"


@pytest.fixture
def node(project):
    project.commit({"package.json": "{}\n", ".gitignore": "node_modules\ndist\n"})
    (project.bin / "npm").write_text(NPM)
    (project.bin / "npm").chmod(0o755)
    return project


def log(project):
    return (project.scratch / "log").read_text().split()


def test_one_install_serves_every_worktree_and_an_edit_to_one_copy_reaches_no_other(node):
    node.agent(f"""{reviewer("test -e a.txt")}
        [ $name = a ] && echo bad > node_modules/lib; {TOGETHER}; {WRITE_OWN_FILE}""")
    status = node.run(list("abc"), setup="npm ci", checks=[SOUND], review=True, attempts=1)
    assert status.session.exit_code == 0, status.session.reason
    assert log(node) == ["install"]
    assert not list((node.home / "loki").glob("repos/*/*/installs"))


@pytest.mark.slow
def test_other_dependency_files_get_another_install(node):
    node.agent(f"""[ $name = deps ] && echo '{{ }}' > package.json || {{ {TOGETHER}; }}; {WRITE_OWN_FILE}""")
    tasks = ["deps", *({"id": id, "dependsOn": ["deps"]} for id in "abc")]
    assert node.run(tasks, setup="npm ci", checks=[SOUND], attempts=1).session.exit_code == 0
    assert log(node) == ["install"] * 3  # the base, the change, and the result, which takes no copy from an agent's


@pytest.mark.slow
def test_what_follows_the_install_runs_in_each_worktree(node):
    node.agent(f"{TOGETHER}; {WRITE_OWN_FILE}")
    setup = 'npm ci && echo $LOKI_SLOT >> "$SCRATCH/log"'
    check = f'{SOUND} && grep -qx $LOKI_SLOT "$SCRATCH/log"'
    assert node.run(list("abc"), setup=setup, checks=[check], attempts=1).session.exit_code == 0
    assert log(node).count("install") == 1
    assert len(set(log(node))) == 1 + 4


def test_an_install_that_also_builds_is_not_copied(node):
    (node.bin / "npm").write_text(NPM + "mkdir -p dist; touch dist/out\n")
    node.agent(f"{TOGETHER}; {WRITE_OWN_FILE}")
    assert node.run(list("abc"), setup="npm ci", checks=["test -e dist/out"], attempts=1).session.exit_code == 0
    assert log(node) == ["install"] * 4


@pytest.mark.parametrize(
    ("setup", "scripts", "shared"),
    [
        ("npm ci", {"prepare": "husky"}, "npm ci"),
        ("npm ci", {"postinstall": "prisma generate"}, None),
        ("(cd web && yarn --frozen-lockfile) && uv sync", {}, "(cd web && yarn --frozen-lockfile) && uv sync"),
        ("python -m venv .venv && .venv/bin/pip install -e . && make db", {}, "python -m venv .venv && .venv/bin/pip"),
        ("npm ci && echo $DATABASE > url", {}, "npm ci"),
        ("sh plain.sh", {}, "sh plain.sh"),
        ("sh services.sh", {}, None),
        ("npm ci; docker compose up -d", {}, None),
        ("yarn build", {}, None),
        ("make install", {}, None),
    ],
)
def test_only_installers_are_shared(tmp_path, setup, scripts, shared):
    (tmp_path / "package.json").write_text(json.dumps({"scripts": scripts}))
    (tmp_path / "plain.sh").write_text("#!/bin/sh\nset -e\n# it's plain\nCI=1 npm ci\n")
    (tmp_path / "services.sh").write_text("npm ci\ncreatedb app\n")
    git = SimpleNamespace(paths=lambda *_: ["100644 0 0\tpackage.json"])
    found = recipe.read(setup, tmp_path, git, ["DATABASE"], has_teardown=False)
    assert (found and found.install.removesuffix(" install -e .")) == shared


def test_a_red_check_of_the_tasks_own_spares_the_suite(project):
    project.agent("echo $TURN > value")
    own = 'test -e value && echo own >> "$SCRATCH/log" && grep 2 value'
    assert project.run([{"id": "a", "check": own}], checks=['echo suite >> "$SCRATCH/log"']).session.exit_code == 0
    assert log(project) == ["suite", "own", "own", "suite", "suite", "own"]


def test_a_tasks_own_check_still_finds_what_the_others_build(project):
    tasks = [{"id": "a", "check": "test -e dist/a.txt"}]
    assert project.run(tasks, checks=["mkdir -p dist && cp *.* dist"], attempts=1).session.exit_code == 0


def test_a_pass_on_the_same_tree_is_reused_but_not_for_the_result(project):
    project.agent(f"[ $name = a ] && {{ {WRITE_OWN_FILE}; }} || echo 'NO CHANGE NEEDED: a did it'")
    tasks = ["a", *({"id": id, "dependsOn": ["a"]} for id in "bc")]
    assert project.run(tasks, checks=['echo "${LOKI_TASK_ID:-all}" >> "$SCRATCH/log"']).session.exit_code == 0
    assert log(project) == ["all", "a", "all"]


@pytest.mark.parametrize(
    ("idle", "own", "free_memory", "at_once"),
    [(0, 2, 0.5, 2), (1, 1, 0.5, 4), (0, 0.1, 0.5, 4), (2, 0, 0.01, 1)],
    ids=["full of checks", "room left", "full of other work", "no memory"],
)
def test_checks_are_held_back_only_while_the_machine_is_full(monkeypatch, idle, own, free_memory, at_once):
    samples = iter([load._Sample(0, 0, 0), load._Sample(1, idle, own)])
    monkeypatch.setattr(load, "_sample", lambda: next(samples, load._Sample(100, 0, 0)))
    monkeypatch.setattr(load.psutil, "virtual_memory", lambda: SimpleNamespace(total=1, available=free_memory))
    running = []
    seen = []

    async def check(slots):
        async with slots.take():
            running.append(None)
            seen.append(len(running))
            await asyncio.sleep(0)
            running.pop()

    async def four_checks():
        machine = load.Load()
        machine.cores = 2
        await machine.measure()
        await machine.measure()
        slots = Slots(lambda: 8, load=machine)
        await asyncio.gather(*(check(slots) for _ in range(4)))

    asyncio.run(four_checks())
    assert (len(seen), max(seen)) == (4, at_once)
