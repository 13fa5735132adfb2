"""Each worktree is a repository of its own. It has the user's history, and nothing done there reaches the user."""

import shutil

import pytest

from loki.repository import pushes


@pytest.fixture
def remote(project):
    path = project.folder / "remote.git"
    project.git("clone", "-q", "--bare", ".", str(path))
    project.git("remote", "add", "origin", "../remote.git")
    project.git("fetch", "-q", "origin")
    project.git("remote", "set-head", "origin", "main")
    return path


def clone(project, *options):
    """Replace the checkout by a clone of it."""
    project.git("config", "uploadpack.allowFilter", "true")
    source = project.root.rename(project.folder / "source")
    project.git("clone", "-q", *options, source.as_uri(), str(project.root), cwd=project.folder)


def test_history_tags_branches_and_settings_are_there(project, remote, bench):
    project.git("tag", "-am", "One", "v1")
    project.git("config", 'tool.a "b".c', 'back\\slash "and"\nnewline')
    worktree = bench.lend()
    script = "git describe; git rev-parse main; git symbolic-ref refs/remotes/origin/HEAD; git status --porcelain"
    assert bench.shell(worktree, script).split() == ["v1", bench.base, "refs/remotes/origin/main"]
    assert bench.shell(worktree, """git config 'tool.a "b".c'""") == 'back\\slash "and"\nnewline'
    assert bench.shell(worktree, "git rev-parse --git-common-dir; git fsck --no-dangling") == ".git"
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_an_agents_stash_is_its_own(project, bench):
    project.write({"main.py": "the user's"})
    project.git("stash")
    bench.turn("echo work > main.py; git stash; grep -q hello main.py; git stash pop; ! git stash pop")
    assert bench.saved("main.py") == b"work\n"
    assert project.git("show", "stash:main.py") == "the user's"


def test_work_left_in_the_stash_is_saved_and_stays_with_its_task(project, bench):
    bench.shell(bench.lend(), "echo work > main.py; git stash")
    bench.restart()
    bench.pool.discard_all()
    assert project.git("show", "refs/loki/s/a.stash:main.py") == "work"
    bench.turn("! git stash pop", task="b")
    bench.turn("git stash pop")
    assert bench.saved("main.py") == b"work\n"
    assert project.git("for-each-ref", "refs/loki/s/a.stash") == ""


def test_no_push_reaches_a_remote_but_a_fetch_and_a_tests_own_push_work(project, remote, bench):
    before = project.git("for-each-ref", cwd=remote)
    project.git("remote", "add", "other", "https://user:token@forge.invalid/team/app.git")
    project.git("config", "remote.origin.pushurl", str(remote))
    worktree = bench.lend()
    bench.shell(worktree, "git commit -q --allow-empty -m Mine; git fetch -q origin")
    for target in ("", "origin HEAD:main", f"{remote} HEAD:main", f"file://{remote} HEAD:main", "origin :main"):
        assert bench.shell(worktree, f"git push --force {target} 2>&1 || echo refused").endswith("refused")
    assert project.git("for-each-ref", cwd=remote) == before
    assert "token" not in bench.shell(worktree, "cat .git/config")
    for address in ("git@forge.invalid:team/app", "https://elsewhere.invalid/fork"):
        shown = bench.shell(worktree, f"git remote add new {address}; git remote get-url --push new; git remote rm new")
        assert shown.startswith(pushes.NOWHERE)
    bench.shell(worktree, "git init -q --bare ../own.git; git push -q ../own.git HEAD:refs/heads/main")

    worktree.let_push()
    bench.shell(worktree, "git push -q origin HEAD:refs/heads/deployed")
    assert project.git("log", "-1", "--format=%s", "deployed", cwd=remote) == "Mine"


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none", "--sparse"])
def test_a_clone_that_lacks_something(project, bench, option):
    project.commit({"src/a": "first\n"})
    project.commit({"src/a": "second\n"})
    clone(project, option)
    bench.restart()
    bench.turn("git log -p > /dev/null; echo third >> src/a; git stash -q; git stash pop")
    assert bench.saved("src/a") == b"second\nthird\n"
    assert bench.files() == ["main.py", "src/a"]


def test_a_partial_clone_fetches_what_a_checkout_needs(project, bench):
    project.commit({"src/a": "text\n"})
    clone(project, "--filter=blob:none", "--sparse")
    bench.restart()
    assert bench.shell(bench.lend(), "cat src/a") == "text"


def test_a_repository_with_sha_256(project, bench):
    shutil.rmtree(project.root / ".git")
    project.git("init", "-q", "--object-format=sha256")
    project.commit({"main.py": ""})
    bench.restart()
    bench.turn("git log --format=%s > a")
    assert bench.saved("a") == b"Add files\n"


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
def test_an_unlocked_git_crypt_repository(project, bench):
    plain = "plain text, longer than git-crypt's header"
    project.git("crypt", "init")
    project.commit({".gitattributes": "*.key filter=git-crypt diff=git-crypt\n", "a.key": f"{plain}\n"})
    bench.restart()
    bench.turn("grep -q plain a.key; echo more >> a.key; git diff | grep -q '^+more'")
    assert bench.saved("a.key").startswith(b"\0GITCRYPT")
    assert bench.shell(bench.lend(), "cat a.key") == f"{plain}\nmore"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs Git LFS")
def test_an_agent_can_restore_a_large_file(project, bench):
    project.git("lfs", "install")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "data.bin": "old\n"})
    assert bench.shell(bench.lend(), "rm data.bin; git checkout -q -- data.bin; cat data.bin") == "old"


def test_work_in_a_worktree_outlasts_a_new_clone_of_the_repository(project, bench):
    bench.park("echo parked > a")
    bench.shell(bench.lend("b"), "echo unsaved > b")
    clone(project)
    bench.restart()
    bench.pool.discard_all()
    assert (bench.saved("a"), bench.saved("b", "b")) == (b"parked\n", b"unsaved\n")


def test_worktrees_outlast_a_move_of_the_repository(project, bench):
    bench.shell(bench.lend(), "echo work > a")
    project.root = project.root.rename(project.folder / "renamed")
    bench.restart()
    assert bench.shell(bench.lend(), "git status --porcelain") == "?? a"
