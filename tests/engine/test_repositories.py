"""Repositories as they are: each works, or is refused with the reason before any agent runs."""

import os

import pytest

from loki import Client, LokiError
from loki.contract.requests import LocalOptions
from tests.kit.project import WRITE_OWN_FILE

pytestmark = pytest.mark.slow


def build_and_merge(project, cwd):
    client = Client(cwd)
    client.start(project.task_file(["a"]), options=LocalOptions(review=False, checks=["true"]))
    assert client.wait().session.exit_code == 0
    assert "+++ b/a.txt" in client.diff().patch
    client.merge()
    assert (client.root / "a.txt").read_text() == "a\n"


def test_a_detached_head_from_a_subfolder_of_a_linked_worktree_with_an_odd_name(project):
    project.commit({"sub/x": ""})
    project.git("branch", "-m", "trunk")
    linked = project.folder / "mon projét (2)"
    project.git("worktree", "add", "-q", "--detach", str(linked))
    project.setenv(
        LOKI_HOME=str(project.home / ("é long " * 20).strip()), LOKI_CONFIG=str(project.home / "loki/config.toml")
    )
    build_and_merge(project, linked / "sub")
    assert not (project.root / "a.txt").exists()


def test_a_repository_whose_path_holds_a_newline(project):
    project.root = project.root.rename(project.folder / "two\nlines")
    project.agent(f"git log --oneline > log.txt; {WRITE_OWN_FILE}")
    build_and_merge(project, project.root)
    assert "Add files" in (project.root / "log.txt").read_text()


def test_no_identity_a_missing_signing_key_bad_hooks_and_inherited_variables(project):
    other = project.folder / "other"
    project.git("init", "-q", str(other))
    for hook in ("post-commit", "post-checkout", "reference-transaction", "post-merge"):
        (project.root / ".git/hooks" / hook).write_text("#!/bin/sh\nsleep 600\n")
        (project.root / ".git/hooks" / hook).chmod(0o755)
    (project.home / ".gitconfig").write_text(
        "[user]\nuseConfigOnly = true\n[commit]\ngpgsign = true\n[gpg]\nprogram = false\n[diff]\nnoprefix = true\n"
    )
    project.setenv(GIT_DIR=str(other / ".git"), GIT_INDEX_FILE=str(other / "index"), GIT_WORK_TREE=str(other))
    build_and_merge(project, project.root)
    assert [path.name for path in other.iterdir()] == [".git"]
    assert any("not signed" in warning for warning in project.client.status().warnings)


def test_commits_are_signed_where_signing_works(project):
    signer = project.bin / "signer"
    signer.write_text("#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo SIGNED\n")
    signer.chmod(0o755)
    project.git("config", "commit.gpgsign", "true")
    project.git("config", "gpg.program", "signer")
    project.run(["a"])
    assert "gpgsig SIGNED" in project.git("cat-file", "commit", project.branch)


def test_submodules_can_be_read_and_an_edit_there_goes_back(project):
    library = project.folder / "library"
    project.git("init", "-q", str(library))
    (library / "lib.txt").write_text("library\n")
    project.git("add", ".", cwd=library)
    project.git("commit", "-qm", "Add", cwd=library)
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(library), "vendor")
    project.git("commit", "-qm", "Add a submodule")
    project.agent("[ $TURN = 1 ] && echo edit >> vendor/lib.txt; cp vendor/lib.txt copy.txt")
    assert project.run(["a"], checks=["test -e vendor/lib.txt"]).session.exit_code == 0
    assert project.show("copy.txt") == "library" and "submodule vendor" in project.prompts("a")[1]
    assert project.git("status", "--porcelain") == ""


def test_the_user_may_commit_to_their_branch_and_to_the_sessions(project):
    project.agent(f"mark up; await go; {WRITE_OWN_FILE}")
    project.start(["a"])
    project.marked("up")
    project.git("switch", "-q", project.branch)
    project.commit({"theirs.txt": "x"})
    project.git("switch", "-q", "main")
    project.commit({"mine.txt": "x"})
    project.mark("go")
    assert project.client.wait().session.exit_code == 0
    project.client.merge()
    assert {"a.txt", "theirs.txt", "mine.txt"} <= {path.name for path in project.root.iterdir()}


def test_the_branch_is_not_moved_under_a_user_who_has_checked_it_out(project):
    project.agent(f"mark up; await go; {WRITE_OWN_FILE}")
    project.start(["a"])
    project.marked("up")
    project.git("switch", "-q", project.branch)
    project.mark("go")
    session = project.client.wait().session
    assert (session.status, session.exit_code) == ("stopped", 3) and "checked out" in session.reason
    assert project.git("status", "--porcelain") == ""
    project.git("switch", "-q", "main")
    assert project.resume().session.exit_code == 0 and len(project.prompts("a")) == 1


def test_a_folder_with_files_but_no_commit_is_left_alone(empty):
    empty.write({"old.py": ""})
    with pytest.raises(LokiError, match="git init && git add"):
        empty.start(["a"])
    assert [path.name for path in empty.root.iterdir()] == ["old.py"] and not empty.client.sessions()


def test_without_a_provider_nothing_is_created(empty):
    (empty.home / "loki/config.toml").unlink()
    with pytest.raises(LokiError, match="npm install") as error:
        empty.start(["a"])
    assert error.value.exit_code == 4 and not list(empty.root.iterdir())


@pytest.mark.exhaustive
@pytest.mark.parametrize("change", ["edited", "untracked", "ignored", "committed"])
def test_a_merge_that_overlaps_changes_nothing_and_names_the_file(project, change):
    project.agent("echo theirs | tee main.py > new.txt")
    project.run(["a"])
    name = "main.py" if change in ("edited", "committed") else "new.txt"
    (project.commit if change == "committed" else project.write)({name: "mine\n"})
    if change == "ignored":
        (project.root / ".git/info/exclude").write_text("new.txt\n")
    before = project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")
    with pytest.raises(LokiError, match=name):
        project.client.merge()
    assert (project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")) == before
    assert (project.root / name).read_text() == "mine\n"


def test_a_merge_keeps_staged_and_unstaged_edits_to_other_files(project):
    project.run(["a"])
    project.commit({"later.txt": "1"})
    project.write({"main.py": "staged", "later.txt": "unstaged"})
    project.git("add", "main.py")
    project.client.merge()
    assert (project.root / "a.txt").exists()
    assert project.git("status", "--porcelain").split() == ["M", "later.txt", "M", "main.py"]
    assert "Nothing to merge" in project.client.merge().message


def test_the_piped_diff_rebuilds_the_result_byte_for_byte(project):
    project.agent(r"printf 'caf\351\r\n' > latin.txt; head -c 30 /dev/zero > zero.bin; mv main.py moved.py")
    project.run(["a"])
    with open(project.folder / "patch", "wb") as patch:
        assert project.popen("diff", stdout=patch).wait() == 0
    project.git("apply", "--whitespace=nowarn", "--index", str(project.folder / "patch"))
    assert project.git("write-tree") == project.git("rev-parse", f"{project.branch}^{{tree}}")


def add_submodule(project):
    lib = project.folder / "lib"
    project.git("clone", "-q", str(project.root), str(lib))
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(lib), "lib")
    project.git("commit", "-qm", "Add lib")


def test_a_commit_inside_a_submodule_does_not_land_as_a_dangling_pointer(project):
    add_submodule(project)
    project.agent("cd lib; echo fix >> main.py; git commit -qam fix && mark committed")
    project.run(["a"], checks=["true"], attempts=1)
    assert (project.scratch / "committed").exists()
    assert "submodule lib" in project.client.task("a").error
    assert project.git("rev-parse", f"{project.branch}:lib") == project.git("rev-parse", "HEAD:lib")


def test_a_new_file_in_a_submodule_is_not_dropped_in_silence(project):
    add_submodule(project)
    project.agent(f"echo new > lib/new.py; {WRITE_OWN_FILE}")
    project.run(["a"], checks=["true"], attempts=1)
    assert project.statuses() == {"a": "failed"}
    assert "submodule lib" in project.client.task("a").error


def test_rewriting_line_ends_is_no_work(project):
    project.git("config", "core.autocrlf", "true")
    project.agent("""echo "print('hello')" > main.py; echo Done""")
    project.run(["a"], attempts=1)
    assert project.statuses() == {"a": "failed"}, project.git("show", "--stat", project.branch)
    assert [attempt.outcome for attempt in project.client.task("a").history] == ["no-change"]


def test_safecrlf_does_not_wedge_the_session(project):
    project.git("config", "core.autocrlf", "true")
    project.git("config", "core.safecrlf", "true")
    session = project.run(["a"]).session
    assert session.exit_code == 0, (session.reason, project.loki("resume").stderr, project.loki("clean").stdout)


def test_merge_ignores_the_users_merge_options(project):
    project.git("config", "branch.main.mergeOptions", "--squash")
    project.run(["a"])
    message = project.client.merge().message
    assert project.git("rev-parse", "HEAD") == project.git("rev-parse", project.branch), message
    assert (project.root / "a.txt").exists()


def test_the_executable_bit_survives_where_git_ignores_modes(project):
    project.git("config", "core.fileMode", "false")
    project.agent("echo true > run.sh; chmod +x run.sh")
    project.run([{"id": "a", "check": "./run.sh"}], attempts=1)
    assert project.statuses() == {"a": "completed"}
    assert project.git("ls-tree", project.branch, "run.sh").startswith("100755")


@pytest.mark.skipif(not os.path.exists("/usr/bin/git-lfs"), reason="needs Git LFS")
def test_a_large_file_can_be_read_and_changed_inside_the_fence(project):
    project.git("lfs", "install")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "data.bin": "old\n"})
    project.agent("echo new >> data.bin")
    check = "git diff HEAD --stat && grep -q old data.bin && echo more >> data.bin && git diff --stat"
    assert project.run([{"id": "a", "check": check}], attempts=1).session.exit_code == 0
    assert project.show("data.bin").startswith("version ")  # a pointer
    project.client.merge()
    assert (project.root / "data.bin").read_text() == "old\nnew\n"


def test_a_deployment_can_push_and_an_agent_cannot(project):
    remote = project.folder / "remote.git"
    project.git("clone", "-q", "--bare", ".", str(remote))
    project.git("remote", "add", "origin", str(remote))
    project.write({"loki.toml": 'deploy.command = "git push -q origin HEAD:refs/heads/live"'})
    project.agent("git commit -q --allow-empty -m Mine; git push --force origin HEAD:main 2> push.txt; true")
    assert project.run(["a"], deploy=True, sandbox=False).session.exit_code == 0
    assert "loki-lets-no-agent-or-check-push" in project.show("push.txt")
    assert project.git("rev-parse", "main", "live", cwd=remote) == project.git("rev-parse", "main", project.branch)
