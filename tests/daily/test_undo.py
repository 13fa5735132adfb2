"""`loki undo`."""

import json
from dataclasses import replace

import pytest

from loki import LokiError
from loki.contract.requests import UndoRequest
from loki.core import queries
from loki.sessions.reading import read
from loki.store.home import all_sessions
from loki.store.ledger import imagine
from tests.cli.terminal import Terminal
from tests.kit.project import WRITE_OWN_FILE, reviewer, until
from tests.kit.reviewer import items

AFTER_A = {"id": "b", "dependsOn": ["a"]}


def undo(project, task_id):
    project.client.undo(task_id)
    return project.client.wait().session.exit_code


@pytest.mark.slow
def test_an_undo_lands_with_no_agent_and_the_reviewer_does_not_ask_for_the_work_again(project):
    project.commit({"test_old.py": "def test_old(): pass\n"})
    adds_a_test = 'echo "def test_it(): pass" > "test_$name.py"'
    project.agent(f"{reviewer('true')}; await go; {adds_a_test}; {WRITE_OWN_FILE}")
    tasks = [{"id": "a", "check": "test -e a.txt"}, AFTER_A, {"id": "c", "dependsOn": ["b"]}]
    project.start(tasks, review=True, checks=["pytest -q"])
    client = project.client
    client.inject("Be brief.")
    project.mark("go")
    assert client.wait().session.exit_code == 0
    reviews = len(project.prompts("reviewer"))

    assert project.loki("undo", "a", "--dry-run", "--json").json["dependents"] == ["b", "c"]
    done = project.loki("undo", "a")
    assert done.returncode == 0 and "These depend on it and stay" in done.stdout
    assert project.landed() == ["a", "b", "c", "undo-a"]
    assert {"a.txt", "test_a.py"}.isdisjoint(project.files()) and "b.txt" in project.files()
    assert project.prompts("undo-a") == [] and client.task("undo-a").flags == []
    assert client.task("a").undone_by == "undo-a"
    assert {each.id: each.standing for each in client.report().requirements}["a"] == "overruled"

    client.prompt("Add more.")
    assert client.wait().session.exit_code == 0
    later = project.prompts("reviewer")[reviews:]
    assert later and all("a" not in items(prompt) and "no longer wants the work of a" in prompt for prompt in later)
    with pytest.raises(LokiError, match="`loki undo undo-a` brings it back"):
        client.undo("a")


def standings(project):
    return {each.id: each.standing for each in project.client.report().requirements}


@pytest.mark.slow
@pytest.mark.parametrize("verdict", ["proved", "read"])
def test_a_requirement_follows_its_task_through_merges_and_undos(project, verdict):
    answer = {"id": "a", "met": True, "evidence": "a.txt"}
    answer |= {"proof": "test -e a.txt"} if verdict == "proved" else {"kind": "read"}
    project.agent(f"[ $name = reviewer ] && echo '{json.dumps({'requirements': [answer]})}' && exit; {WRITE_OWN_FILE}")
    project.run(["a"], review=True)
    for undone, standing in (("a", "overruled"), ("undo-a", verdict), ("a", "overruled")):
        project.client.merge()
        assert undo(project, undone) == 0
        assert standings(project) == {"a": standing}
    assert len(project.prompts("reviewer")) == (1 if verdict == "proved" else 2)


@pytest.mark.slow
def test_work_that_was_undone_before_the_review_is_reported_and_binds_again_when_it_is_back(project):
    project.agent(f"{reviewer('true')}; [ $name = a ] || {{ mark up; await go; }}; {WRITE_OWN_FILE}")
    project.start([{"id": "a", "check": "test -e a.txt"}, AFTER_A], review=True)
    project.marked("up")
    project.client.undo("a")
    until(lambda: project.client.task("a").undone_by)
    project.mark("go")
    assert project.client.wait().session.exit_code == 0
    assert standings(project) == {"a": "overruled", "b": "proved"}
    assert "brings back a" in project.client.undo("undo-a", dry_run=True).message
    assert undo(project, "undo-a") == 0
    assert standings(project) == {"a": "proved", "b": "proved"}
    assert project.git("log", "-1", "--format=%s", project.branch) == "Bring back a: Do a"
    assert queries.checks_of_landed_tasks(read(all_sessions()[0])) == ["test -e a.txt"]


@pytest.mark.slow
def test_an_undo_drops_the_fixes_that_would_build_the_work_again(project):
    project.agent(f"{reviewer('false')}; [ $name = gap-1 ] && {{ mark up; await never; }}; {WRITE_OWN_FILE}")
    project.start(["a"], review=True)
    project.marked("up")
    assert "are skipped: gap-1" in project.client.undo("a").message
    assert project.client.wait().session.exit_code == 0
    assert project.files() == ["main.py"] and standings(project) == {"a": "overruled"}

    project.agent(f"{reviewer('test -e gap-2.txt')}; {WRITE_OWN_FILE}")
    assert undo(project, "undo-a") == 0
    assert "gap-2.txt" in project.files() and standings(project) == {"a": "proved"}


@pytest.mark.slow
def test_an_undo_whose_branch_is_deleted_has_undone_nothing(project):
    project.run(["a"])
    project.client.merge()
    undo(project, "a")
    project.git("branch", "-D", project.branch)
    project.client.prompt("Add more.")
    assert project.client.wait().session.exit_code == 0
    assert "a.txt" in project.files() and project.client.task("a").undone_by is None


def test_an_undo_after_a_squash_merge_builds_on_it_and_can_itself_be_undone(project):
    project.run(["a", "b"])
    project.git("merge", "--squash", project.branch)
    project.git("commit", "-qm", "Squashed")
    assert undo(project, "a") == 0
    project.client.merge()
    assert not (project.root / "a.txt").exists() and (project.root / "b.txt").exists()
    assert undo(project, "undo-a") == 0
    assert "a.txt" in project.files() and project.client.task("a").undone_by is None
    assert len(project.prompts("a")) == 1


@pytest.mark.slow
def test_an_undo_that_breaks_a_dependent_lands_only_once_that_is_undone(project):
    project.agent(f'case $name in undo-*) echo "It cannot be done." ;; *) {WRITE_OWN_FILE} ;; esac')
    project.run(["a", {**AFTER_A, "check": "cat a.txt b.txt"}], attempts=2)
    tip = project.git("rev-parse", project.branch)
    assert undo(project, "a") == 1
    assert project.git("rev-parse", project.branch) == tip and project.client.task("a").undone_by is None
    assert "cat a.txt b.txt" in project.prompts("undo-a")[0]
    with pytest.raises(LokiError, match="is to undo a already"):
        project.client.undo("a")
    project.client.skip("undo-a")
    assert (undo(project, "b"), undo(project, "a")) == (0, 0)
    assert project.files() == ["main.py"]


def test_tasks_that_landed_as_one_go_together_but_squashed_ones_are_refused(project):
    project.run([{"id": "a", "landsWithNext": True}, AFTER_A], checks=["test ! -e a.txt -o -e b.txt"])
    assert "takes out a, b" in project.client.undo("b", dry_run=True).message
    state = read(all_sessions()[0])
    first = state.tasks["a"]
    earlier = replace(first, state=replace(first.state, at=first.created_at))
    with pytest.raises(LokiError, match="squashed with others"):
        imagine(replace(state, tasks=state.tasks.put(earlier)), [UndoRequest(task_id="b")])


@pytest.mark.slow
def test_a_conflict_goes_to_an_agent_and_a_failed_session_runs_nothing_else(project):
    project.agent("""case $name in
        a) echo from-a > list.txt ;;
        b) echo from-b >> list.txt ;;
        undo-a) echo from-b > list.txt ;;
    esac; echo Done.""")
    assert project.run(["a", AFTER_A, "idle"], attempts=1).session.exit_code == 1
    with pytest.raises(LokiError, match="has not landed"):
        project.client.undo("idle")
    done = project.loki("undo", "a")
    assert done.returncode == 0 and "undo-a has landed" in done.stdout
    assert project.show("list.txt") == "from-b" and "list.txt" in project.prompts("undo-a")[0]
    assert len(project.prompts("idle")) == 1 and project.client.status().session.status == "failed"


@pytest.mark.slow
def test_the_live_view_names_the_dependents_and_undoes_while_others_work(project):
    project.agent(f"[ $name = a ] || {{ mark up; await go; }}; {WRITE_OWN_FILE}")
    project.start(["a", AFTER_A])
    project.marked("up")
    with Terminal(project, "status", "--watch") as terminal:
        terminal.shows("1/2")
        terminal.type("kku")
        terminal.shows("Undo a? These depend on it: b.")
        terminal.type("y")
        until(lambda: project.statuses().get("undo-a") == "completed")
        terminal.type("AR9\r")
        terminal.shows("nothing to accept")
        project.mark("go")
        assert terminal.exit_code() == 0
    assert project.files() == ["b.txt", "main.py"]
