"""What is merged is the session's work alone, and exactly that tree has been checked."""

import pytest

from loki import LokiError
from tests.engine.checkout import state_of_checkout, tree
from tests.kit.project import WRITE_OWN_FILE, reviewer

# Each file that ends in `.use` names a file that must exist.
USES_EXIST = 'for use in $(cat *.use 2>/dev/null); do test -e "$use" || exit 1; done'
USE_MAIN = "case $name in sync-*) echo app.py > a.use;; *) echo main.py > a.use;; esac"


def rename_on_main(project):
    project.git("mv", "main.py", "app.py")
    project.git("commit", "-qm", "Rename")


def test_a_rename_on_main_is_mended_before_the_merge(project):
    project.agent(f"mark up; await go; {USE_MAIN}")
    project.start(["a"], merge=True, checks=[USES_EXIST])
    project.marked("up")
    rename_on_main(project)
    project.mark("go")
    assert project.client.wait().session.exit_code == 0
    assert tree(project) == ["a.use", "app.py"]
    assert (project.root / "a.use").read_text() == "app.py\n"
    assert project.git("rev-parse", "HEAD") == project.git("rev-parse", project.branch)
    assert "exit code 1" in project.prompts("sync-1")[0]


@pytest.mark.slow
def test_a_harmless_commit_on_main_is_checked_and_costs_no_agent(project):
    project.agent(f"mark up; await go; {WRITE_OWN_FILE}")
    project.start(["a"], merge=True, checks=['git rev-parse HEAD^{tree} >> "$SCRATCH/checked"'])
    project.marked("up")
    project.commit({"later.txt": ""})
    project.mark("go")
    assert project.client.wait().session.exit_code == 0
    assert project.statuses() == {"a": "completed"}
    assert tree(project) == ["a.txt", "later.txt", "main.py"]
    assert project.git("rev-parse", "HEAD^{tree}") in (project.scratch / "checked").read_text()
    assert "later.txt" not in project.client.diff().stat


@pytest.mark.parametrize("whose", ["shared", "own"])
@pytest.mark.slow
def test_merge_refuses_a_red_tree_until_a_sync_has_mended_it(project, whose):
    project.agent(USE_MAIN)
    if whose == "shared":
        project.run(["a"], checks=[USES_EXIST])
    else:
        project.run([{"id": "a", "check": USES_EXIST}])
    rename_on_main(project)
    before = state_of_checkout(project)
    with pytest.raises(LokiError, match=r"(?s)failed with exit code 1.*`loki sync`"):
        project.client.merge()
    assert state_of_checkout(project) == before
    assert "now builds on main" in project.client.sync().message
    assert state_of_checkout(project) == before
    project.client.merge()
    assert (project.root / "a.use").read_text() == "app.py\n"


@pytest.mark.slow
def test_the_merged_tree_must_pass_the_proofs_too(project):
    proof = 'test -e "$SCRATCH/no-service" && exit 77; test -e "$(cat a.use)"'
    project.agent(f"{reviewer('true', proof)}\n{USE_MAIN}")
    assert project.run(["a"], review=True).session.exit_code == 0
    rename_on_main(project)
    project.mark("no-service")
    with pytest.raises(LokiError, match="The proof of a lacks something"):
        project.client.merge()
    (project.scratch / "no-service").unlink()
    with pytest.raises(LokiError, match=r"(?s)the proof of a.*failed.*`loki sync`"):
        project.client.merge()
    assert project.resume(merge=True).session.exit_code == 0
    assert (project.root / "a.use").read_text() == "app.py\n"
    assert proof in project.prompts("sync-1")[0]


@pytest.mark.slow
def test_an_agents_sync_must_pass_the_proofs_without_a_reviewer_too(project):
    mend_late = f"[ $name$TURN = sync-11 ] && echo > no-mend.txt || {USE_MAIN}"
    proof = 'test -e "$(cat a.use)"'
    project.agent(f"{reviewer('true', proof)}\n{mend_late}")
    assert project.run(["a"], review=True).session.exit_code == 0
    rename_on_main(project)
    assert project.resume(merge=True, review=False).session.exit_code == 0
    assert (project.root / "a.use").read_text() == "app.py\n"
    assert len(project.prompts("reviewer")) == 1


@pytest.mark.slow
def test_a_check_that_a_follow_up_has_overruled_does_not_hold_up_the_merge(project):
    project.agent("case $name in a) touch old;; *) mv old new;; esac")
    project.run([{"id": "a", "check": "test -e old"}])
    project.client.prompt("rename it")
    project.client.wait()
    project.commit({"later.txt": ""})
    assert "The checks pass on the merged tree" in project.client.merge().message


@pytest.mark.slow
def test_a_conflict_goes_to_an_agent_who_answers_only_for_its_own_edits(project):
    project.commit({"test_old.py": "def test_old():\n    assert True\n"})
    project.agent("""case $name.$TURN in
        a.1) echo ours > main.py;;
        sync-1.1) git status --porcelain > "$SCRATCH/seen";;
        sync-1.2) echo ours and theirs > main.py;;
    esac""")
    project.run(["a"], checks=["true"])
    project.git("rm", "-q", "test_old.py")
    project.commit({"main.py": "theirs\n", ".gitignore": "*.log\n", "kept.log": "tracked\n"})
    with pytest.raises(LokiError, match=r"conflicts with main in main\.py.*`loki sync`"):
        project.client.merge()
    done = project.loki("sync", "--json")
    assert (done.returncode, done.json["status"]) == (0, "completed"), done.stderr
    assert (project.scratch / "seen").read_text().split() == ["M", "main.py"]
    assert "marker" in project.prompts("sync-1")[1]
    assert project.client.task("sync-1").flags == []
    project.client.merge()
    assert tree(project) == [".gitignore", "kept.log", "main.py"]
    assert (project.root / "main.py").read_text() == "ours and theirs\n"


@pytest.mark.slow
def test_a_sync_that_fails_leaves_the_branch_alone_and_can_be_tried_again(project):
    project.agent("echo ours > main.py")
    project.run(["a"], attempts=1)
    tip = project.git("rev-parse", project.branch)
    project.commit({"main.py": "theirs\n"})
    project.agent("echo Too hard")
    with pytest.raises(LokiError, match="sync-1 did not land"):
        project.client.sync()
    assert project.git("rev-parse", project.branch) == tip
    project.commit({"later.txt": ""})
    project.agent("echo ours and theirs > main.py")
    assert project.client.sync().status == "completed"
    assert project.statuses() == {"a": "completed", "sync-1": "skipped", "sync-2": "completed"}
    assert project.files() == ["later.txt", "main.py"]


@pytest.mark.slow
def test_a_sync_starts_no_other_task_and_repeats_none_that_was_merged(project):
    project.run(["a", {"id": "b", "check": "test -e later.txt"}], attempts=1)
    project.client.merge()
    project.commit({"later.txt": ""})
    assert "Nothing to sync" in project.client.sync().message
    project.git("switch", "-q", project.branch)
    project.commit({"by-hand.txt": ""})
    project.git("switch", "-q", "main")
    assert project.client.sync().status == "failed"
    assert len(project.prompts("b")) == 1
    assert project.resume().session.exit_code == 0
    assert len(project.prompts("a")) == 1


@pytest.mark.parametrize("how", ["merge", "--merge", "sync", "conflict"])
@pytest.mark.slow
def test_what_was_amended_out_of_the_base_never_comes_back(project, how):
    project.commit({"key.pem": "secret\n", "notes.txt": "one\n"}, "Add a key")
    leaked = project.git("rev-parse", "HEAD")
    project.agent(
        f"case $name in a) echo ours > notes.txt;; sync-1) echo ours, theirs > notes.txt;; esac\n{WRITE_OWN_FILE}"
    )
    project.run(["a", "b"], checks=["true"])
    project.git("rm", "-q", "key.pem")
    if how == "conflict":
        project.write({"notes.txt": "theirs\n"})
    project.git("commit", "-qa", "--amend", "-m", "Add notes")
    if how == "--merge":
        assert project.resume(merge=True).session.exit_code == 0
    elif how != "merge":
        project.client.sync()
    project.client.merge()
    assert {"a.txt", "b.txt"} <= set(tree(project)) and "key.pem" not in tree(project)
    assert leaked not in project.git("rev-list", "HEAD")
    assert "Nothing to merge" in project.client.merge().message
    assert project.resume(jobs=1).session.exit_code == 0
    assert len(project.prompts("a")) == 1


@pytest.mark.slow
def test_unfinished_work_does_not_carry_a_commit_that_was_reset(project):
    project.commit({"key.pem": "secret\n"})
    project.run(["a", {"id": "b", "check": "test -e $SCRATCH/ok"}], attempts=1)
    project.git("reset", "-q", "--hard", "HEAD~")
    project.client.sync()
    project.mark("ok")
    assert project.resume(merge=True).session.exit_code == 0
    assert tree(project) == ["a.txt", "b.txt", "main.py"]


@pytest.mark.slow
def test_base_names_what_to_build_on_and_a_merge_takes_only_the_work(project):
    project.git("switch", "-qc", "release")
    project.commit({"release.txt": ""})
    project.git("switch", "-q", "main")
    for wrong in ("nowhere", "--all"):
        with pytest.raises(LokiError, match="names no commit"):
            project.start(["a"], base=wrong)
    project.run(["a"], base="release")
    project.git("switch", "-q", "release")
    project.commit({"fix.txt": ""})
    project.git("switch", "-q", "main")
    project.client.sync()
    assert project.files() == ["a.txt", "fix.txt", "main.py", "release.txt"]
    project.client.merge()
    assert tree(project) == ["a.txt", "main.py"]


def test_a_base_that_is_behind_its_upstream_is_named(project):
    project.commit({"newer.txt": ""})
    project.git("remote", "add", "origin", str(project.root))
    project.git("fetch", "-q", "origin")
    project.git("branch", "-qu", "origin/main")
    project.git("reset", "-q", "--hard", "HEAD~")
    assert any("main is 1 commit behind origin/main" in notice for notice in project.start(["a"]).notices)


@pytest.mark.slow
def test_two_sessions_merge_into_one_branch(project):
    project.agent(f"mark $name; await go; {WRITE_OWN_FILE}")
    started = [project.start([name], merge=True, new=True, checks=["true"]) for name in ("a", "b")]
    project.marked("a", "b")
    project.mark("go")
    assert [project.client.wait(each.session_id).session.exit_code for each in started] == [0, 0]
    assert tree(project) == ["a.txt", "b.txt", "main.py"]
    assert project.git("status", "--porcelain") == ""
