"""The real hook managers, commitlint, Nx and Turborepo, inside the fence."""

import json
import os
import shlex
import subprocess

import pytest

from tests.kit import clis
from tests.sandbox.rig import FENCES

pytestmark = pytest.mark.slow

PACKAGES = ["@commitlint/cli@20.5.3", "@commitlint/config-conventional@20.5.3", "lefthook@2.3.3", "lint-staged@16.4.0"]
FIX = """for file; do
    if grep -q forbidden "$file"; then echo "$file has a bad word"; exit 1; fi
    tr a-z A-Z < "$file" > "$TMPDIR/up"; cat "$TMPDIR/up" > "$file"
done
"""
PRE_COMMIT = (
    "repos:\n- repo: local\n  hooks:\n  - {id: fix, name: fix, entry: sh fix.sh, language: system, files: txt}\n"
)
LEFTHOOK = "pre-commit:\n  commands:\n    fix:\n      glob: '*.txt'\n      run: sh fix.sh {staged_files}\n"
MANAGERS = {
    "pre-commit": {".pre-commit-config.yaml": PRE_COMMIT},
    "lefthook": {"lefthook.yml": LEFTHOOK},
    "husky": {".husky/pre-commit": "lint-staged\n", ".lintstagedrc": json.dumps({"*.txt": "sh fix.sh"})},
}


@pytest.fixture
def modules(project):
    folder = clis.packages(PACKAGES)
    project.setenv(PATH=os.pathsep.join((str(folder / ".bin"), project.env["PATH"])))
    return folder


@pytest.mark.parametrize("manager", MANAGERS)
def test_a_real_manager_refuses_and_rewrites(project, modules, manager):
    project.commit({"old.txt": "old\n", "fix.sh": FIX, **MANAGERS[manager]})
    project.agent("[ $TURN = 1 ] && echo forbidden > a.txt || echo fine > a.txt")
    project.run(["a"], checks=[])
    assert "a.txt has a bad word" in project.prompts("a")[1]
    assert project.show("a.txt") == "FINE"
    assert project.show("old.txt") == "old"


LINT = "commitlint --edit"
MESSAGE_HOOKS = {
    ".husky/commit-msg": f"{LINT} $1",
    "lefthook.yml": f"commit-msg:\n  commands:\n    lint:\n      run: {LINT} {{1}}\n",
    ".pre-commit-config.yaml": "repos:\n- repo: local\n  hooks:\n"
    f"  - {{id: lint, name: lint, entry: {LINT}, language: system, stages: [commit-msg]}}\n",
}


@pytest.mark.parametrize("file", MESSAGE_HOOKS)
def test_a_real_manager_holds_messages_to_the_repositorys_own_rules(project, modules, file):
    rules = json.dumps({"rules": {"scope-empty": [2, "never"]}})
    project.commit({".commitlintrc.json": rules, file: MESSAGE_HOOKS[file]})
    project.agent("echo > a.txt; [ $TURN = 1 ] || echo 'SUBJECT: feat(cart): do a'")
    assert not project.run(["a"], checks=[]).warnings
    assert "scope may not be empty" in project.prompts("a")[1]
    assert project.git("log", "-1", "--format=%s", project.branch) == "feat(cart): do a"


def test_commitlint_finds_no_error(project, modules):
    project.commit({".commitlintrc.json": json.dumps({"extends": ["@commitlint/config-conventional"]})})
    titles = [
        "Add a cart.",
        "API Returns JSON",
        "README",
        "Fix " + "@a long #1 title " * 9,
        "Fix(Cart): Round Up",
        "Élan",
    ]
    project.agent(f"echo > $name.txt; echo '{'A long line for @you. ' * 12}'; echo 'Co-authored-by: {'x' * 130}'")
    project.run([{"id": f"t{number}", "title": title} for number, title in enumerate(titles)], checks=[])
    assert len(project.landed()) == len(titles)
    (project.root / "node_modules").symlink_to(modules)
    command = ["commitlint", "--verbose", "--from", "main", "--to", project.branch]
    done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("found 0 problems") == len(titles)


@pytest.mark.parametrize("fence", FENCES)
@pytest.mark.parametrize("check", ["nx run-many -t test", "turbo run test"])
def test_a_monorepo_tool_runs_and_caches_inside_the_fence(project, check, fence):
    modules = clis.packages(["nx@24.2.1", "turbo@2.11.19"])
    project.setenv(LOKI_SANDBOX_FENCE=fence)
    project.setenv(NX_NO_CLOUD="true", TURBO_TELEMETRY_DISABLED="1", TURBO_NO_UPDATE_NOTIFIER="1", DO_NOT_TRACK="1")
    project.setenv(PATH=os.pathsep.join((str(modules / ".bin"), project.env["PATH"])))
    top = {"name": "top", "private": True, "packageManager": "npm@10.0.0", "workspaces": ["packages/*"]}
    project.commit(
        {
            ".gitignore": "node_modules\n.nx\n.turbo\n",
            "package.json": json.dumps(top),
            "package-lock.json": json.dumps({"name": "top", "lockfileVersion": 3, "packages": {"": top}}),
            "nx.json": json.dumps({"analytics": False, "targetDefaults": {"test": {"cache": True}}}),
            "turbo.json": json.dumps({"tasks": {"test": {}}}),
            "packages/one/package.json": json.dumps(
                {"name": "one", "scripts": {"test": "! grep -r bad --include=*.txt ."}}
            ),
        }
    )
    project.agent("[ $TURN = 1 ] && echo bad > packages/one/a.txt || echo good > packages/one/a.txt")
    setup = f"rm -rf node_modules; cp -R {shlex.quote(str(modules))} node_modules"
    status = project.run(["a"], checks=[check], setup=setup)
    assert not status.warnings
    assert "a.txt:bad" in project.prompts("a")[1]
    assert "EACCES" not in project.prompts("a")[1]
    assert project.show("packages/one/a.txt") == "good"
    assert not project.git("status", "--porcelain", "--ignored")
